"""What a provider publishes: where its endpoints are, and the keys that it signs with."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
from joserfc import jwk

from gateway.catalogue.identity import is_protected
from gateway.identity.errors import ProviderUnavailable
from gateway.identity.fetching import fetch

_MOST_KEYS = 64
_LEAST_RSA_BITS = 2048


class Metadata(msgspec.Struct, frozen=True):
    issuer: str
    jwks_uri: str
    authorization_endpoint: str
    token_endpoint: str
    userinfo_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    authorization_response_iss_parameter_supported: bool = False


class _KeySet(msgspec.Struct, frozen=True):
    keys: list[Any]


@dataclass(frozen=True, slots=True)
class Published:
    metadata: Metadata
    keys: tuple[jwk.Key, ...]

    def keys_named(self, kid: object) -> list[jwk.Key]:
        """A token that names none may be any key's."""
        return [key for key in self.keys if kid in (None, key.kid)]

    def thumbprints(self) -> set[str]:
        return {key.thumbprint() for key in self.keys}


async def discover(issuer: str) -> Published:
    """Raises ProviderUnavailable."""
    metadata = await fetch("metadata", f"{issuer.removesuffix('/')}/.well-known/openid-configuration", Metadata)
    if metadata.issuer != issuer:
        raise ProviderUnavailable(f"its metadata names another issuer, {metadata.issuer[:200]!a}")
    addresses = [metadata.jwks_uri, metadata.authorization_endpoint, metadata.token_endpoint]
    if not all(map(is_protected, [*addresses, metadata.userinfo_endpoint or issuer])):
        raise ProviderUnavailable("its metadata names an address that is not https")
    listed = await fetch("key set", metadata.jwks_uri, _KeySet)
    return Published(metadata, tuple(_signing_keys(listed.keys[:_MOST_KEYS])))


def _signing_keys(listed: list[Any]) -> Iterator[jwk.Key]:
    for entry in listed:
        # The library raises all kinds of errors for a malformed key, and one such must not hide the others.
        with suppress(Exception):
            if entry["kty"] in ("RSA", "EC", "OKP") and entry.get("use", "sig") == "sig":
                key = jwk.JWKRegistry.import_key(entry)
                if not isinstance(key, jwk.RSAKey) or key.public_key.key_size >= _LEAST_RSA_BITS:
                    yield key
