"""Remit: a reverse proxy that holds AI agents to a slice of one human's present authority."""
