"""A length of time as people write it."""

import re

_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]*)", re.ASCII)
_UNITS = {
    spelling: seconds
    for names, seconds in (("s sec second", 1), ("m min minute", 60), ("h hour", 3600), ("d day", 86400))
    for name in names.split()
    for spelling in ((name, f"{name}s") if len(name) > 1 else (name,))
} | {"": 1, "ms": 0.001}


def parse_duration(text: str) -> float:
    found = _DURATION.fullmatch(text.strip().lower())
    if not found or found[2] not in _UNITS:
        raise ValueError("expected a length of time, such as 30s, 5m or 2h")
    return float(found[1]) * _UNITS[found[2]]
