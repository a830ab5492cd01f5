"""A reason's code, as a sentence."""

from gateway.core.reasons import Reason


def in_words(code: str) -> str:
    """A record may be older or newer than this list of reasons; then its code stands for itself."""
    try:
        words = Reason(code).error
    except ValueError:
        words = code.replace("_", " ")
    return f"{words[:1].upper()}{words[1:]}."
