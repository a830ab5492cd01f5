"""What the agents' listener tells anyone: where to get a token for MCP (RFC 9728), and the keys of identity tokens."""

import re
from pathlib import Path

from aiohttp import web

from gateway import logs
from gateway.catalogue.model import Catalogue, LiveCatalogue
from gateway.proxy.incoming import Incoming
from gateway.store import identity_keys
from gateway.store.database import DatabaseProblem

NAME = ".well-known"

_METADATA = "/oauth-protected-resource"
_UPSTREAM = re.compile("[a-z][a-z0-9-]{0,63}")
_METADATA_OF = re.compile(f"{_METADATA}(?:/mcp(?:/({_UPSTREAM.pattern}))?)?/?")
_PUBLIC = {"Cache-Control": "max-age=60"}


class WellKnown:
    def __init__(self, catalogue: LiveCatalogue, agents_url: str, keys_dir: Path) -> None:
        self._catalogue, self._agents_url, self._keys_dir = catalogue, agents_url, keys_dir

    def respond(self, incoming: Incoming) -> web.Response:
        catalogue, path = self._catalogue.current, incoming.target.partition("?")[0]
        if incoming.request.method in ("GET", "HEAD"):
            if path == "/jwks.json" and any(each.attestation for each in catalogue.upstreams.values()):
                return self._keys()
            if (asked := _METADATA_OF.fullmatch(path)) and (issuers := _issuers(catalogue, asked[1] or "")):
                return self._metadata(asked[1] or "", issuers)
        return web.Response(status=404)  # to a 401 here, MCP clients would answer by starting OAuth

    def challenge(self, upstream: str) -> str:
        """The `WWW-Authenticate` of a 401 at `/mcp` or `/mcp/<upstream>`."""
        if not _issuers(self._catalogue.current, upstream):
            return 'Bearer realm="Remit"'
        path = _mcp_path(upstream if _UPSTREAM.fullmatch(upstream) else "")
        return f'Bearer realm="Remit", resource_metadata="{self._agents_url}/{NAME}{_METADATA}{path}"'

    def _metadata(self, upstream: str, issuers: list[str]) -> web.Response:
        """For any name, so that a stranger cannot tell which upstreams there are."""
        metadata = {
            "resource": self._agents_url + _mcp_path(upstream),
            "resource_name": "Remit",
            "authorization_servers": issuers,
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["openid", "email"],
        }
        return web.json_response(metadata, headers=_PUBLIC)

    def _keys(self) -> web.Response:
        try:
            return web.json_response({"keys": identity_keys.published(self._keys_dir)}, headers=_PUBLIC)
        except DatabaseProblem as problem:
            logs.warning("identity_key_unusable", why=str(problem))
            return web.Response(status=503)


def _mcp_path(upstream: str) -> str:
    return f"/mcp/{upstream}" if upstream else "/mcp"


def _issuers(catalogue: Catalogue, upstream: str) -> list[str]:
    """Clients take the first, so that is the one of the upstream's organization."""
    by_organization = {name: identity.oidc.issuer for name, identity in catalogue.identities.items() if identity.oidc}
    owners_first = sorted(by_organization, key=lambda name: catalogue.upstream(name, upstream) is None)
    return list(dict.fromkeys(by_organization[name] for name in owners_first))
