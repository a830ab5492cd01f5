"""The only way to an allow: authenticate, read facts, decide, commit; and only then forward."""
