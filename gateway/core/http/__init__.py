"""Reads an HTTP request in exactly one way, or refuses it."""
