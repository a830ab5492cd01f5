"""What humans do, and who may. Each change is recorded in the transaction that makes it."""
