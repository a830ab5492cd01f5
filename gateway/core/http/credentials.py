"""Finds the credential where a client would have put the upstream's own."""

import base64
from collections.abc import Iterable

from gateway.core import tokens


def shown_secrets(authorizations: Iterable[str], others: Iterable[str]) -> list[str]:
    """The distinct secrets among `Authorization` values and those of the other credential headers."""
    found = [secret for value in authorizations for secret in _from_authorization(value)]
    found += [_without_scheme(value) for value in others]
    return found if len(found) == 1 and found[0] else list(dict.fromkeys(filter(None, found)))


def _from_authorization(value: str) -> list[str]:
    scheme, _, encoded = value.partition(" ")
    if scheme.lower() != "basic":
        return [_without_scheme(value)]
    try:
        halves = base64.b64decode(encoded.strip(), validate=True).decode().split(":", 1)
    except ValueError:
        return [value]
    # The other half is a user's name or a filler, which git and many SDKs must send.
    return [half for half in halves if tokens.parse(half)] or [value]


def _without_scheme(value: str) -> str:
    scheme, _, rest = value.partition(" ")
    return rest.strip() if scheme.lower() in ("bearer", "token") else value
