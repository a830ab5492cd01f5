"""All SQL, a file a subject. Queries name no organization: row-level security supplies it."""
