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
_DASHES = re.compile(r"[\u2010-\u2012\u2212]")
_WORD = re.compile(r"\w+")
_LATIN = re.compile(r"[A-Za-z]")
# The dotless i, phonetic letters, Greek, Cyrillic, Armenian, Cherokee and Lisu include letters drawn as Latin ones.
_LIKE_LATIN = re.compile(r"[\u0131\u0250-\u02af\u0370-\u058f\u13a0-\u13ff\u1d00-\u1d2b\ua4d0-\ua4f7]")
# Those that are drawn exactly so: Cyrillic small and capital, Greek, Cherokee and Lisu.
_ALL_TWINS = re.compile(
    r"[\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0455\u0456\u0458\u04bb\u04cf\u0501"
    r"\u0405\u0406\u0408\u0410\u0412\u0415\u041a\u041c-\u041e\u0420-\u0422\u0425"
    r"\u0391\u0392\u0395-\u0397\u0399\u039a\u039c\u039d\u039f\u03a1\u03a4\u03a5\u03a7\u03bf"
    r"\u13a0-\u13f4\ua4d0-\ua4f7\d_]+"
)
_SHORTEST_DISGUISE = 3  # shorter ones are everyday words in their own scripts
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.DOTALL)
_DEPTH_CHANGE = {"[": 1, "{": 1, "]": -1, "}": -1}
_MOST_INDENTS = 12


def visible(text: str) -> str:
    """Spells out characters that are invisible, reorder their neighbours or pass for others."""
    if _LIKE_LATIN.search(text):
        text = _WORD.sub(_unmasked, text)
    return _BEYOND_PLAIN_ASCII.sub(_unless_plain, text.replace("\r\n", "\n"))


def _unmasked(word: re.Match[str]) -> str:
    passes_for_latin = _LATIN.search(word[0]) or (len(word[0]) >= _SHORTEST_DISGUISE and _ALL_TWINS.fullmatch(word[0]))
    return _LIKE_LATIN.sub(_spelled, word[0]) if passes_for_latin else word[0]


def _unless_plain(found: re.Match[str]) -> str:
    character = found[0]
    is_restyled = unicodedata.category(character) in ("Lu", "Ll", "Nd") and (
        unicodedata.normalize("NFKC", character).isascii()
    )
    misleads = is_restyled or _BLANK.match(character) or _DASHES.match(character)
    return character if character.isprintable() and not misleads else _spelled(found)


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
