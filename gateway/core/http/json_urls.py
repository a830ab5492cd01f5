"""JSON strings that open with an upstream's URL, turned to open with the gateway's, as the bytes go by.

Nothing is parsed. In JSON, a quote that follows no backslash and is followed by `http` can only open a string.
"""

import re
from collections.abc import Sequence

from yarl import URL

_SLASH = r"(?:/|\\/|\\u002[fF])"
_LONGEST_SLASH = len(r"\u002f")
# What may follow a base URL: /v1 is no prefix of /v10, nor a host of host.example. `{` opens a URI template.
_BORDER = rf'(?=["?#{{]|{_SLASH})'


class JsonUrls:
    def __init__(self, bases: Sequence[URL]) -> None:
        """Of two bases that both fit a string, the first is taken."""
        choices = "|".join(map(_pattern_of, bases))
        self.opening = re.compile(rf'"(?<!\\")(?i:https?):{_SLASH}{_SLASH}(?:{choices}){_BORDER}'.encode())
        spelled_out = (f"https://{base.raw_host}:{base.port}{base.raw_path}/" for base in bases)
        self.longest = max(len(url) + url.count("/") * _LONGEST_SLASH for url in spelled_out)
        self.undecided = re.compile(rb'(?:\\|\\?"(?:[hH][^"\s]{0,%d})?)\Z' % self.longest)


class UrlRewriter:
    """For one reply. Between pieces it holds back no more than the length of a base URL."""

    def __init__(self, urls: JsonUrls, new_base: str) -> None:
        self._urls, self._new_opening = urls, f'"{new_base}'.encode()
        self._held = b""

    def feed(self, piece: bytes, *, is_last: bool = False) -> bytes:
        text, urls = self._held + piece, self._urls
        undecided = None if is_last else urls.undecided.search(text, max(0, len(text) - urls.longest - len(b'\\"h')))
        cut = undecided.start() if undecided else len(text)
        kept, position = [], 0
        for found in urls.opening.finditer(text):
            if found.start() < cut:
                kept.append(text[position : found.start()])
                position = found.end()
        self._held = text[cut:]
        return self._new_opening.join([*kept, text[position:cut]])


def _pattern_of(base: URL) -> str:
    port = "(?::80|:443)?" if base.is_default_port() else f":{base.port}"
    path = _SLASH.join(map(re.escape, base.raw_path.removesuffix("/").split("/")))
    return f"(?i:{re.escape(base.host_subcomponent or '')}){port}{path}"
