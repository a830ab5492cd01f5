"""The authorization code flow, as a client: where to send the browser, and what its code is worth."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote_plus

from aiohttp import encode_basic_auth
from msgspec import Struct
from yarl import URL

from gateway.catalogue.identity import Oidc
from gateway.core.pkce import challenge_of
from gateway.identity.errors import InvalidToken
from gateway.identity.fetching import fetch
from gateway.identity.provider import Provider, with_subject
from gateway.identity.published import Metadata

_ADDRESS = ("email", "email_verified")


class _Tokens(Struct, frozen=True):
    id_token: str
    access_token: str = ""


@dataclass(frozen=True, slots=True)
class CodeFlow:
    """One run of it. Its methods raise ProviderUnavailable."""

    provider: Provider
    client: Oidc
    redirect_uri: str
    state: str = field(repr=False)
    nonce: str = field(repr=False)
    verifier: str = field(repr=False)

    async def authorization_url(self, *, afresh: bool) -> str:
        """With `afresh`, the provider is asked to disregard any session that it has with the browser."""
        query = {
            "response_type": "code",
            "client_id": self.client.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": " ".join(self.client.scopes),
            "state": self.state,
            "nonce": self.nonce,
            "code_challenge": challenge_of(self.verifier),
            "code_challenge_method": "S256",
        }
        if afresh:
            query |= {"prompt": "login", "max_age": "0"}
        return str(URL((await self.provider.metadata()).authorization_endpoint).update_query(query))

    async def claims(self, code: str, answered_by: str | None) -> dict[str, Any]:
        """`answered_by` is the `iss` that came with the code (RFC 9207). Raises InvalidToken too."""
        metadata = await self.provider.metadata()
        is_named = answered_by is not None or metadata.authorization_response_iss_parameter_supported
        if is_named and answered_by != metadata.issuer:
            raise InvalidToken("it came from another provider")
        tokens = await self._redeem(code, metadata)
        claims = await self.provider.claims(tokens.id_token, self.client.client_id)
        if claims.get("nonce") != self.nonce:
            raise InvalidToken("it was made for another sign-in")
        audiences = [claims["aud"]] if isinstance(claims["aud"], str) else claims["aud"]
        if claims.get("azp", audiences[0] if len(audiences) == 1 else None) != self.client.client_id:
            raise InvalidToken("it was made for another client")
        return with_subject(await self._completed(claims, tokens.access_token, metadata), self.client.subject_claim)

    async def _redeem(self, code: str, metadata: Metadata) -> _Tokens:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self.redirect_uri,
            "code_verifier": self.verifier,
        }
        name, secret, authorization = self.client.client_id, self.client.client_secret, None
        if secret and "client_secret_basic" in metadata.token_endpoint_auth_methods_supported:
            authorization = encode_basic_auth(quote_plus(name), quote_plus(secret))
        else:
            form |= {"client_id": name, "client_secret": secret} if secret else {"client_id": name}
        return await fetch("token endpoint", metadata.token_endpoint, _Tokens, form, authorization)

    async def _completed(self, claims: dict[str, Any], access_token: str, metadata: Metadata) -> dict[str, Any]:
        """In this flow a provider may leave the address and the groups out of the token, and tell them on request."""
        groups = (self.client.groups_claim,) if self.client.groups_claim else ()
        # An address and its being verified are taken together, from one source.
        missing = [name for names in (_ADDRESS, groups) if not claims.keys() >= set(names) for name in names]
        if not (missing and metadata.userinfo_endpoint and access_token and access_token.isprintable()):
            return claims
        told = await fetch("userinfo", metadata.userinfo_endpoint, dict[str, Any], None, f"Bearer {access_token}")
        if told.get("sub") != claims["sub"]:
            raise InvalidToken("the provider's userinfo is about someone else")
        return claims | {name: told.get(name) for name in missing}
