"""W3C trace context, which joins a decision to the agent's trace and the upstream's."""

import re

TRACEPARENT = "traceparent"

_WELL_FORMED = re.compile(r"(?!ff)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def traceparent(*given: object) -> str | None:
    """The one value given, if it is well formed. Any other is ignored: tracing never refuses a call."""
    match given:
        case (str(text),) if _WELL_FORMED.fullmatch(text):
            return text
    return None


def as_headers(parent: str | None) -> list[tuple[str, str]]:
    return [(TRACEPARENT, parent)] if parent else []
