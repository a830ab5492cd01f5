"""Signs what the `Remit-*` headers say, so that an upstream can trust it without trusting the network."""

import time

from joserfc import jwt

from gateway import logs
from gateway.catalogue.attestation import Attestation
from gateway.core.http.headers import Headers
from gateway.store import identity_keys
from gateway.store.database import DatabaseProblem
from gateway.upstream.errors import NoSecret

HEADER = "remit-identity"
LIFE_SECONDS = 120
REUSE_SECONDS = 60

_TYPE = "remit-identity+jwt"
_ON_ITS_OWN_BEHALF = "remit:gateway"  # which no agent's key can be
_CLAIMS = {
    "remit-agent": "sub",
    "remit-organization": "organization",
    "remit-delegator": "delegator",
    "remit-session": "session",
}
_MAX_REMEMBERED = 50_000

_Claims = tuple[tuple[str, str], ...]


class IdentityTokens:
    def __init__(self) -> None:
        self._signed: dict[tuple[Attestation, _Claims], tuple[str, float]] = {}

    def vouching_for(self, headers: Headers, attestation: Attestation) -> str:
        """An agent's own `Remit-*` headers never get this far. Raises NoSecret."""
        claims = tuple((_CLAIMS[name], value) for name, value in headers if name in _CLAIMS)
        token, signed_at = self._signed.get((attestation, claims), ("", 0))
        now = time.time()
        if not 0 <= now - signed_at < REUSE_SECONDS:
            if len(self._signed) >= _MAX_REMEMBERED:
                self._signed.clear()
            token = _sign(attestation, claims, int(now))
            self._signed[attestation, claims] = token, now
        return token


def _sign(attestation: Attestation, claims: _Claims, now: int) -> str:
    try:
        key = identity_keys.signer(attestation.keys_dir)
    except DatabaseProblem as problem:
        logs.warning("identity_key_unusable", upstream=attestation.audience, why=str(problem))
        raise NoSecret("the key for identity tokens cannot be used") from None
    header = {"alg": identity_keys.ALGORITHM, "typ": _TYPE, "kid": key.thumbprint()}
    about = {"iss": attestation.issuer, "aud": attestation.audience, "iat": now, "exp": now + LIFE_SECONDS}
    return jwt.encode(header, {**about, "sub": _ON_ITS_OWN_BEHALF, **dict(claims)}, key)
