"""A path as decoded segments, unless an upstream could make a different path of it."""

import re
import unicodedata
from urllib.parse import quote, unquote

from gateway.core.reasons import ambiguous

# Nothing to decode, no empty segment and no segment that opens with a dot: nearly every real path.
_PLAIN = re.compile(r"(?:/[\w~:@,+=-][\w~:@,+=.-]*)*/?", re.ASCII)
_SAFE = "~:@,+=!$&'()*;"
_MAX_ENCODINGS = 4
_WIDE_ESCAPE = re.compile(r"%u([0-9a-f]{4})", re.IGNORECASE)
# An ASCII character spelled in more UTF-8 bytes than it needs, as it looks after `surrogateescape`.
_OVERLONG = re.compile("(?:\udcc0|\udce0\udc80|\udcf0\udc80\udc80)([\udc80-\udcbf])|\udcc1([\udc80-\udcbf])")
_DOTS = re.compile(r"\.\.?")
_IGNORED_TAIL = re.compile(r"[;?#\0].*", re.DOTALL)
_BLANKS = re.compile(r"[\x01-\x20\x7f+]")


def read_path(raw: str, *, encoded_slashes: bool) -> tuple[list[str], str]:
    """The segments of `raw`, less one trailing slash, and its one spelling for resources and the trail."""
    parts = split(raw)
    if _PLAIN.fullmatch(raw):
        return parts, raw.removesuffix("/") or "/"
    if "" in parts:
        raise ambiguous("The path has an empty segment.")
    segments = [decode(part) for part in parts]
    for segment in segments:
        if "/" in segment and not encoded_slashes:
            raise ambiguous("The path has an encoded slash (%2F); this upstream is not set to take one.")
        _refuse_traversal(segment)
    return segments, "/" + "/".join(quote(s, safe=_SAFE, errors="surrogateescape") for s in segments)


def split(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def decode(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def fully_decoded(text: str) -> str:
    """What the most eager chain of decoders would make of `text`."""
    if text.isascii() and "%" not in text:
        return text
    for _ in range(_MAX_ENCODINGS):
        plainer = _WIDE_ESCAPE.sub(lambda found: chr(int(found[1], 16)), decode(text))
        plainer = _without_lookalikes(_OVERLONG.sub(_shorten, plainer))
        if plainer == text:
            return text
        text = plainer
    raise ambiguous("A path segment or a field's name is percent-encoded many times over.")


def _without_lookalikes(text: str) -> str:
    """Character by character: normalizing a whole run of combining marks takes quadratic time."""
    if text.isascii():
        return text
    forms = {ord(character): unicodedata.normalize("NFKC", character) for character in set(text)}
    return text.translate({code: form for code, form in forms.items() if form.isascii()})


def _shorten(found: re.Match[str]) -> str:
    return chr(ord(found[1]) & 0x3F) if found[1] else chr(0x40 | ord(found[2]) & 0x3F)


def _refuse_traversal(segment: str) -> None:
    plain = fully_decoded(segment)
    if "\\" in plain:
        raise ambiguous("The path has a backslash.")
    for piece in plain.split("/"):
        if _DOTS.fullmatch(_BLANKS.sub("", _IGNORED_TAIL.sub("", piece))):
            raise ambiguous("The path has a dot segment.")
    if segment.startswith(";"):
        raise ambiguous("The path has a segment that is empty but for a ;parameter.")
