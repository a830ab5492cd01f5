"""What the API and the pages share."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network

from aiohttp import web

from gateway.control import errors
from gateway.control.actor import Control
from gateway.control.sealing import Sealer
from gateway.core.http.source import source_address

STATUS_OF: dict[type[errors.Declined], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Invalid: 422,
    errors.Throttled: 429,
    errors.Unconfirmed: 503,
}

UNAVAILABLE = "The database is not answering. A change may or may not have been made; look before you repeat it."


@dataclass(frozen=True, slots=True)
class Context:
    control: Control
    admin_url: str
    agents_url: str
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...]
    sealer: Sealer

    def source(self, request: web.Request) -> str:
        return source_address(request.remote or "", request.headers.getall("X-Forwarded-For", ()), self.trusted_proxies)

    def invitation_url(self, token: str) -> str:
        return f"{self.admin_url}/invitation?token={token}"


CONTEXT = web.AppKey("context", Context)


def bearer(request: web.Request) -> str:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""
