"""Access tokens by OAuth's client credentials grant (RFC 6749, section 4.4)."""

import asyncio
import base64
import math
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import msgspec

from gateway import logs
from gateway.catalogue.access import OAuth
from gateway.catalogue.model import Server
from gateway.upstream.errors import Broken, NoSecret
from gateway.upstream.secret_files import SecretFiles

# Posts a form, and gives the reply's status and body. Raises Broken.
Post = Callable[[Server, bytes], Awaitable[tuple[int, bytes]]]

FETCH_SECONDS = 10.0
PAUSE_AFTER_FAILURE = 1.0

_UNSTATED_LIFE = 300
_TOKEN = re.compile(r"[!-~]+")
# Nothing else of a failure's body is logged: a server may quote the request in it.
_KNOWN_ERRORS = re.compile(rb'"(invalid_(?:request|client|grant|scope)|unauthorized_client|unsupported_grant_type)"')


class _Grant(msgspec.Struct):
    access_token: str
    token_type: str = "bearer"  # noqa: S105
    expires_in: float | None = None


@dataclass(frozen=True, slots=True, repr=False)
class _Token:
    authorization: str
    client: tuple[str, str]
    renew_at: float
    usable_until: float


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Tokens:
    """One upstream's token. Calls that need a new one share one fetch."""

    def __init__(self, upstream: str, oauth: OAuth, files: SecretFiles, post: Post) -> None:
        self._upstream, self._oauth, self._files, self._post = upstream, oauth, files, post
        self._token: _Token | None = None
        self._fetching: asyncio.Task[_Token | None] | None = None
        self._failed_at = -math.inf

    async def authorization(self) -> str:
        """Raises NoSecret."""
        oauth, now = self._oauth, time.monotonic()
        client = (
            self._files.text(oauth.client_id, self._upstream),
            self._files.text(oauth.client_secret, self._upstream),
        )
        token = self._token if self._token and self._token.client == client and now < self._token.usable_until else None
        is_due = token is None or now >= token.renew_at
        if is_due and not self._fetching and now - self._failed_at >= PAUSE_AFTER_FAILURE:
            self._fetching = asyncio.create_task(self._renew(client))
        if token is None and self._fetching:
            token = await asyncio.shield(self._fetching)  # others wait for it too, should this caller hang up
        if token is None:
            raise NoSecret("its token URL gave no access token")
        return token.authorization

    def drop(self, authorization: str) -> None:
        """A late 401 for an older token does not cost the present one."""
        if self._token and self._token.authorization == authorization:
            self._token = None

    def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()

    async def _renew(self, client: tuple[str, str]) -> _Token | None:
        asked_at = time.monotonic()
        try:
            grant = await asyncio.wait_for(self._fetch(*client), FETCH_SECONDS)
        except (Broken, TimeoutError) as failure:
            why = str(failure) or "it could not be reached, or did not answer"
            logs.warning("oauth_token_unavailable", upstream=self._upstream, why=why)
            self._failed_at = time.monotonic()
            return None
        finally:
            self._fetching = None
        life = _UNSTATED_LIFE if grant.expires_in is None else grant.expires_in
        # It must still be good when it reaches the upstream.
        renew_at, usable_until = asked_at + life * 0.75, asked_at + life - min(life / 10, 30)
        self._token = _Token(f"Bearer {grant.access_token}", client, renew_at, usable_until)
        return self._token

    async def _fetch(self, client_id: str, client_secret: str) -> _Grant:
        oauth, headers = self._oauth, {}
        form = {name: self._files.text(value, self._upstream) for name, value in oauth.params}
        if oauth.secret_in_body:
            form |= {"client_id": client_id, "client_secret": client_secret}
        else:
            headers["Authorization"] = basic(quote(client_id, safe=""), quote(client_secret, safe=""))
        server = Server(oauth.token_url, tuple(headers.items()), tls=oauth.tls)
        return _granted(*await self._post(server, urlencode({"grant_type": "client_credentials", **form}).encode()))


def _granted(status: int, body: bytes) -> _Grant:
    if status not in (200, 201):
        error = _KNOWN_ERRORS.search(body)
        raise Broken(f"it answered HTTP {status}" + (f", {error[1].decode()}" if error else ""))
    try:
        grant = msgspec.json.decode(body, type=_Grant, strict=False)  # some write expires_in as text
    except msgspec.MsgspecError, ValueError, RecursionError:
        raise Broken("its answer is not JSON with an access_token") from None
    if grant.token_type.lower() != "bearer" or not _TOKEN.fullmatch(grant.access_token):
        raise Broken("its access_token is not a bearer token")
    return grant
