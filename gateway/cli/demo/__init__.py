"""`remit demo`: a real gateway and database in a temporary folder, a sample CRM, and a scripted agent."""
