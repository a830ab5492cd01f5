"""URLs in a reply's headers that point at the upstream, turned to point at the gateway."""

import re

from yarl import URL

from gateway.core.http.headers import Headers

# No upstream is served here. It stands for a place on the upstream's host that is outside its base path.
ELSEWHERE = "/_remit/elsewhere"

LINK_HEADERS = ("location", "content-location", "link")

_LINK_TARGET = re.compile(r"<([^<>]*)>")


class Links:
    def __init__(self, upstream_name: str, upstream_url: URL) -> None:
        self._prefix = f"/{upstream_name}"
        self._place = (upstream_url.raw_host, upstream_url.port)
        self._base_path = upstream_url.raw_path.removesuffix("/")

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
            host, port = (url.raw_host or "").lower(), url.port
        except ValueError:
            return None
        # Behind a TLS terminator an upstream often names itself with the other scheme.
        same_port = port == self._place[1] or (url.is_default_port() and asked.is_default_port())
        if host != self._place[0] or not same_port:
            return None
        if not f"{url.raw_path}/".startswith(f"{self._base_path}/"):
            return ELSEWHERE  # not the path, which may repeat a secret part of the base
        fragment = f"#{url.raw_fragment}" if url.raw_fragment else ""
        return self._prefix + url.raw_path_qs.removeprefix(self._base_path) + fragment
