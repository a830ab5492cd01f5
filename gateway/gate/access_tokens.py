"""Whether a bearer is a JWT that a provider in the file made out to this gateway."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec
from joserfc import jws

from gateway import logs
from gateway.catalogue.identity import Oidc
from gateway.catalogue.model import Catalogue
from gateway.core.reasons import NEW_JWT, Reason, Refusal
from gateway.identity.errors import ExpiredToken, InvalidToken, ProviderUnavailable
from gateway.identity.provider import Providers, with_subject

MAX_LENGTH = 8192


@dataclass(frozen=True, slots=True)
class AccessToken:
    # For each organization that takes it, since each says which claim is to be `sub`.
    claims: dict[str, dict[str, Any]] = field(repr=False)
    signed_part: str = field(repr=False)


class _Addressed(msgspec.Struct):
    iss: str
    aud: str | list[str]


class AccessTokens:
    def __init__(self, providers: Providers) -> None:
        self._providers = providers

    async def verified(self, text: str, catalogue: Catalogue, audiences: list[str]) -> AccessToken | None:
        """Raises Refusal if it has expired, or the provider's keys have never been had."""
        # Not believed yet. It only picks the keys, and spares the check of a token that could not pass.
        if (addressed := _unverified(text)) is None:
            return None
        named = [addressed.aud] if isinstance(addressed.aud, str) else addressed.aud
        clients = {
            organization: identity.oidc
            for organization, identity in catalogue.identities.items()
            if identity.oidc and identity.oidc.issuer == addressed.iss
        }
        try:
            if not clients:
                raise InvalidToken("its issuer is not in the file")
            if any(client.client_id in named for client in clients.values()):
                raise InvalidToken("it is made out to Remit's client id, as an ID token is")
            if (audience := next((each for each in audiences if each in named), None)) is None:
                raise InvalidToken(f"it is not made out to {audiences[0]}")
            claims = await self._providers[addressed.iss].claims(text, audience)
            if "cnf" in claims:
                raise InvalidToken("it is bound to a key, which is not checked here")
            return AccessToken(_for_each(clients, claims), text.rpartition(".")[0])
        except InvalidToken as invalid:
            logs.sparingly("jwt_refused", why=str(invalid))
            if isinstance(invalid, ExpiredToken):
                raise Refusal(Reason.UNAUTHENTICATED, "Your token has expired.", NEW_JWT) from None
            return None
        except ProviderUnavailable:
            raise Refusal(Reason.CANNOT_DECIDE, "The identity provider's keys cannot be had.") from None


def _for_each(clients: dict[str, Oidc], claims: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Raises InvalidToken if it has a subject for none."""
    wanted = {organization: client.access_token_subject_claim for organization, client in clients.items()}
    present = {organization: claim for organization, claim in wanted.items() if claim in claims}
    return {organization: with_subject(claims, claim) for organization, claim in (present or wanted).items()}


def _unverified(text: str) -> _Addressed | None:
    # The library raises all kinds of errors for a malformed token, and each means the same.
    with suppress(Exception):
        if len(text) <= MAX_LENGTH:
            return msgspec.json.decode(jws.extract_compact(text.encode("ascii")).payload, type=_Addressed)
    return None
