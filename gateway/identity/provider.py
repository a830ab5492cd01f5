"""Checks tokens against a provider's keys, which are kept so that a check seldom waits for the network."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from joserfc import jwk, jws, jwt
from joserfc.errors import ClaimError, ExpiredTokenError

from gateway import logs
from gateway.catalogue.model import LiveCatalogue
from gateway.identity.errors import ExpiredToken, InvalidToken, ProviderUnavailable
from gateway.identity.published import Metadata, Published, discover

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519")
LEEWAY_SECONDS = 30  # for clocks that disagree
FRESH_SECONDS = 300
PAUSE_SECONDS = 3.0  # between fetches, since anyone can send a token that names an unknown key

_LONGEST_TOKEN = 2**15
_LONGEST_SUBJECT = 255
_REGISTRY = jws.JWSRegistry(algorithms=ALGORITHMS, strict_check_header=False)


class Provider:
    def __init__(self, issuer: str, on_withdrawal: Callable[[], None] = lambda: None) -> None:
        self.issuer, self._on_withdrawal = issuer, on_withdrawal
        self._published: Published | None = None
        self._trouble: str | None = None  # of the last fetch, if it failed
        self._tried_at = self._fetched_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def metadata(self) -> Metadata:
        """Raises ProviderUnavailable."""
        return (await self._current()).metadata

    async def claims(self, token: str, audience: str) -> dict[str, Any]:
        """Of a live token that this provider made out to `audience`.

        Raises InvalidToken, or ProviderUnavailable if its keys have never been had.
        """
        kid = _header(token).get("kid")
        claims = _signed_by(token, (known := await self._current()).keys_named(kid))
        if claims is None and (kid is None or not known.keys_named(kid)):
            claims = _signed_by(token, (await self._refreshed()).keys_named(kid))
        if claims is None:
            raise InvalidToken("it is not signed with a key of the provider's")
        self._require_meant(claims, audience)
        return claims

    def _require_meant(self, claims: dict[str, Any], audience: str) -> None:
        expected = jwt.JWTClaimsRegistry(
            leeway=LEEWAY_SECONDS,
            iss={"essential": True, "value": self.issuer},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            expected.validate(claims)
        except ExpiredTokenError:
            raise ExpiredToken("it has expired") from None
        except ClaimError as error:
            raise InvalidToken(f"its claim {error.claim} is missing or wrong") from None
        _subject(claims, "sub")

    def look_again(self) -> None:
        """In the background, and only if its keys have been needed."""
        if self._published:
            self._start_fetching()

    async def _current(self) -> Published:
        age = time.monotonic() - self._fetched_at
        # After a quiet spell a key may have been withdrawn long ago. But nobody waits for a provider that is down.
        if self._published is None or (age > 2 * FRESH_SECONDS and not self._trouble):
            return await self._refreshed()
        if age > FRESH_SECONDS:
            self._start_fetching()
        return self._published

    async def _refreshed(self) -> Published:
        self._start_fetching()
        if self._fetching:
            await asyncio.shield(self._fetching)
        if self._published is None:
            raise ProviderUnavailable(self._trouble)
        return self._published

    def _start_fetching(self) -> None:
        if self._fetching is None and time.monotonic() - self._tried_at >= PAUSE_SECONDS:
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        try:
            published = await discover(self.issuer)
            if self._published and not self._published.thumbprints() <= published.thumbprints():
                logs.info("provider_key_withdrawn", issuer=self.issuer)
                self._on_withdrawal()
            self._published, self._fetched_at, self._trouble = published, time.monotonic(), None
        except ProviderUnavailable as trouble:
            self._trouble = str(trouble)
            logs.warning("provider_unavailable", issuer=self.issuer, why=self._trouble)
        finally:
            self._tried_at, self._fetching = time.monotonic(), None


class Providers(dict[str, Provider]):
    """By issuer, so that keys outlast a reload. Look up only issuers that the file names."""

    def __init__(self) -> None:
        super().__init__()
        self.on_withdrawal: list[Callable[[], None]] = []  # each is called when a provider has dropped a key

    def __missing__(self, issuer: str) -> Provider:
        return self.setdefault(issuer, Provider(issuer, self._announce_withdrawal))

    async def keep_fresh(self, catalogue: LiveCatalogue) -> None:
        """A token that is remembered asks for no key, so a withdrawal could go unseen."""
        while True:
            await asyncio.sleep(FRESH_SECONDS)
            for identity in catalogue.current.identities.values():
                if identity.oidc:
                    self[identity.oidc.issuer].look_again()

    def _announce_withdrawal(self) -> None:
        for listener in self.on_withdrawal:
            listener()


def with_subject(claims: dict[str, Any], claim: str) -> dict[str, Any]:
    """With that claim as `sub`. Raises InvalidToken, since the provider's own `sub` might be someone else's there."""
    return claims | {"sub": _subject(claims, claim)}


def _subject(claims: dict[str, Any], claim: str) -> str:
    subject = claims.get(claim)
    if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and subject.isprintable()):
        raise InvalidToken(f"its claim {claim} is missing or wrong")
    return subject


def _header(token: str) -> dict[str, Any]:
    # Here and below: the library raises all kinds of errors for a malformed token, and each means the same.
    with suppress(Exception):
        if len(token) <= _LONGEST_TOKEN:
            header = jws.extract_compact(token.encode(), registry=_REGISTRY).headers()
            if header["alg"] in ALGORITHMS:
                return header
    raise InvalidToken("it is not a JWT signed with an asymmetric algorithm")


def _signed_by(token: str, keys: list[jwk.Key]) -> dict[str, Any] | None:
    for key in keys:
        with suppress(Exception):
            return jwt.decode(token, key, registry=_REGISTRY).claims
    return None
