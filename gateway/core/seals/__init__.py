"""Seals over the trail: how they are made, and how an export is checked with nothing but itself."""
