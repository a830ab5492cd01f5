"""The client of an OpenID provider: its metadata, its keys, and the tokens that it signs."""
