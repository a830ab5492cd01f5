"""Deciding recorded calls again: under a new file, or with less authority."""
