"""Remit beside a bare aiohttp proxy, in turns, in one run. `make bench` runs it."""
