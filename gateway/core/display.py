"""An agent's text, made fit for a person to read on a page or in a terminal."""

import re
import unicodedata
from contextlib import suppress
from itertools import accumulate

import msgspec

# Python calls these printable, but they draw nothing: fillers, variation selectors and the grapheme joiner.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BEYOND_PLAIN_ASCII = re.compile(r"[^ -~\n\t]")
_WORD = re.compile(r"[^\W\d_]+")
_LATIN = re.compile(r"[A-Za-z]")
# Greek, Cyrillic, Armenian and Cherokee have letters that are drawn as Latin ones.
_LIKE_LATIN = re.compile(r"[\u0370-\u058f\u13a0-\u13ff]")
_ALL_TWINS = re.compile(r"[\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u04cf\u0501]{4,}")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_MOST_INDENTS = 12


def visible(text: str) -> str:
    """Spells out characters that are invisible, reorder their neighbours or pass for others."""
    if _LIKE_LATIN.search(text):
        text = _WORD.sub(_unmasked, text)
    return _BEYOND_PLAIN_ASCII.sub(_unless_plain, text.replace("\r\n", "\n"))


def _unmasked(word: re.Match[str]) -> str:
    passes_for_latin = _LATIN.search(word[0]) or _ALL_TWINS.fullmatch(word[0])
    return _LIKE_LATIN.sub(_spelled, word[0]) if passes_for_latin else word[0]


def _unless_plain(found: re.Match[str]) -> str:
    character = found[0]
    is_restyled = unicodedata.category(character) in ("Lu", "Ll", "Nd") and (
        unicodedata.normalize("NFKC", character).isascii()
    )
    return character if character.isprintable() and not (is_restyled or _BLANK.match(character)) else _spelled(found)


def _spelled(found: re.Match[str]) -> str:
    code = ord(found[0])
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def indented(text: str) -> str:
    """JSON laid out on lines, with every digit as it was written. Any other text stays as it is."""
    # Every line repeats its indent, so deep nesting would make a huge page of a small body.
    depths = accumulate(_DEPTH_CHANGE.get(found[0], 0) for found in _STRING_OR_BRACKET.finditer(text))
    if all(depth <= _MOST_INDENTS for depth in depths):
        with suppress(msgspec.DecodeError):
            return msgspec.json.format(text, indent=2)
    return text
