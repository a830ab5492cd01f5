"""URLs in a reply's headers that point at the upstream, turned to point at the gateway."""

import re
from collections.abc import Iterable

from yarl import URL

from gateway.core.http.headers import Headers
from gateway.core.http.json_urls import JsonUrls, UrlRewriter

# No upstream is served here. It stands for a place on the upstream's host that is outside its base path.
ELSEWHERE = "/_remit/elsewhere"

LINK_HEADERS = ("location", "content-location", "link")

_LINK_TARGET = re.compile(r"<([^<>]*)>")


class Links:
    def __init__(
        self, upstream_name: str, upstream_url: URL, aliases: Iterable[URL] = (), *, in_json: bool = False
    ) -> None:
        self._prefix = f"/{upstream_name}"
        # The longest path first, since one base may lie under another.
        self._bases = sorted((upstream_url, *aliases), key=lambda base: len(base.raw_path), reverse=True)
        self.in_json = JsonUrls(self._bases) if in_json else None

    def rewriter(self, gateway: str) -> UrlRewriter | None:
        return UrlRewriter(self.in_json, gateway + self._prefix) if self.in_json else None

    def rewrite(self, headers: Headers, asked: URL, gateway: str) -> Headers:
        """`asked` is the URL that was sent upstream, against which a relative link is read."""

        def turned(link: str) -> str:
            target = self.at_gateway(link, asked)
            return link if target is None else gateway + target

        def value_of(name: str, value: str) -> str:
            if name == "link":
                return _LINK_TARGET.sub(lambda found: f"<{turned(found[1])}>", value)
            return turned(value) if name in LINK_HEADERS else value

        return [(name, value_of(name.lower(), value)) for name, value in headers]

    def at_gateway(self, link: str, asked: URL) -> str | None:
        """The gateway's path and query for `link`, or None if it points at another host."""
        try:
            url = asked.join(URL(link, encoded=True))
            on_host = [base for base in self._bases if _is_same_place(url, base)]
        except ValueError:
            return None
        for base in on_host:
            base_path = base.raw_path.removesuffix("/")
            if f"{url.raw_path}/".startswith(f"{base_path}/"):
                fragment = f"#{url.raw_fragment}" if url.raw_fragment else ""
                return self._prefix + url.raw_path_qs.removeprefix(base_path) + fragment
        return ELSEWHERE if on_host else None  # not the path, which may repeat a secret part of the base


def _is_same_place(url: URL, base: URL) -> bool:
    # Behind a TLS terminator an upstream often names itself with the other scheme.
    same_port = url.port == base.port or (url.is_default_port() and base.is_default_port())
    return same_port and (url.raw_host or "").lower() == base.raw_host
