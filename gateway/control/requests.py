"""A stored request as a person is shown it: whole, or with its `redact` fields masked."""

import hashlib
from dataclasses import dataclass, replace

from gateway.core.arguments import Argument, arguments_of
from gateway.core.http.request import Endpoint
from gateway.core.redaction import MASK
from gateway.store.stored_requests import StoredRequest

MAX_BODY_SHOWN = 2**20


@dataclass(frozen=True, slots=True)
class RequestShown:
    method: str
    target: str
    headers: list[tuple[str, str]]
    arguments: list[Argument] | None  # None if a list of them would not be complete
    body: str | None  # None if it is not text, or very long; it can always be downloaded
    body_size: int
    body_sha256: str | None
    masked: bool = False  # then only the arguments are shown, and no query or body


def whole(stored: StoredRequest) -> RequestShown:
    content = stored.body[:]
    try:
        text = content.decode() if len(content) <= MAX_BODY_SHOWN else None
    except UnicodeDecodeError:
        text = None
    arguments = arguments_of(stored.target, dict(stored.headers).get("content-type"), content)
    digest = hashlib.sha256(content).hexdigest()
    return RequestShown(stored.method, stored.target, stored.headers, arguments, text, len(content), digest)


def has_secrets(endpoint: Endpoint | None) -> bool:
    """Of a tool that has left the catalogue, nobody can say that it has none."""
    return endpoint is None or bool(endpoint.redaction.names)


def masked(stored: StoredRequest, endpoint: Endpoint | None) -> RequestShown:
    def shown(argument: Argument) -> Argument:
        # With no name it could not be taken apart, and an escape could stand for any letter.
        text = f"{argument.name} {argument.value}"
        is_open = endpoint and argument.name and "\\u" not in text and not endpoint.redaction.covers(text)
        return argument if is_open else replace(argument, value=MASK)

    request = whole(stored)
    arguments = None if request.arguments is None else [shown(argument) for argument in request.arguments]
    path = request.target.partition("?")[0]
    return replace(request, target=path, arguments=arguments, body=None, body_sha256=None, masked=True)
