"""An agent's text, made fit for a person to read on a page or in a terminal."""

import re
from contextlib import suppress
from itertools import accumulate

import msgspec

# Python calls these printable, but they draw nothing: fillers, variation selectors and the grapheme joiner.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BEYOND_PLAIN_ASCII = re.compile(r"[^ -~\n\t]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_MOST_INDENTS = 12


def visible(text: str) -> str:
    """Spells out characters that are invisible or reorder their neighbours, so that none can hide a meaning."""
    return _BEYOND_PLAIN_ASCII.sub(lambda found: _spelled(found[0]), text.replace("\r\n", "\n"))


def _spelled(character: str) -> str:
    if character.isprintable() and not _BLANK.match(character):
        return character
    code = ord(character)
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def indented(text: str) -> str:
    """JSON laid out on lines, with every digit as it was written. Any other text stays as it is."""
    # Every line repeats its indent, so deep nesting would make a huge page of a small body.
    depths = accumulate(_DEPTH_CHANGE.get(found[0], 0) for found in _STRING_OR_BRACKET.finditer(text))
    if all(depth <= _MOST_INDENTS for depth in depths):
        with suppress(msgspec.DecodeError):
            return msgspec.json.format(text, indent=2)
    return text
