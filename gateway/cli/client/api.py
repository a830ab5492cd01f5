"""Calls to a gateway, and what a failed one does to the command."""

import json
import os
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import typer

from gateway.cli.client import saved
from gateway.cli.terminal import ask_password, fail

DEFAULT_URL = "http://localhost:8081"
SECRET_VARIABLES = ("REMIT_TOKEN", "REMIT_LAUNCHER_KEY")
START_SECONDS = 10

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_TIMEOUT_SECONDS = 30
_PIECE_BYTES = 2**18
_DOWNLOADS = ("application/x-ndjson", "text/csv")
_UNREACHABLE = 503
_EXIT_CODES = {422: 2, 401: 3, 403: 4, 404: 5, 409: 6, 429: 7, _UNREACHABLE: 7}


class Refused(Exception):
    def __init__(self, status: int, reason: str, error: str) -> None:
        super().__init__(error)
        self.status = status
        self.reason = reason
        self.exit_code = _EXIT_CODES.get(status, 1)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Remit's API sends none, and following one would turn a change into a GET."""

    def redirect_request(self, *_: object) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Client:
    """`base` is the admin API's root, or the agents' own `/_remit`."""

    base: str
    bearer: str | None = field(repr=False)
    awaits_start: bool = False

    def call(self, method: str, path: str, body: dict[str, Any] | None = None, **query: object) -> Any:
        """What is None in the body or the query is left out. Raises Refused."""
        with self._reply(method, path, body, query) as reply:
            return json.load(reply)

    def stream(self, path: str, **query: object) -> Iterator[bytes]:
        """The lines of a download. Raises Refused, also if it breaks off."""
        begun: list[bytes] = []
        with self._reply("GET", path, None, query) as reply:
            if reply.headers.get_content_type() not in _DOWNLOADS:
                raise ValueError("not a download")
            try:
                # Not readline, which takes a stream that broke off for one that ended.
                while piece := reply.read1(_PIECE_BYTES):
                    *ends, rest = piece.split(b"\n")
                    for end in ends:
                        yield b"".join([*begun, end, b"\n"])
                        begun.clear()
                    begun.append(rest)
            except OSError, HTTPException:
                raise Refused(
                    _UNREACHABLE, "cut_short", "The export broke off, and is incomplete. Try again."
                ) from None

    def call_present(self, method: str, path: str, body: dict[str, Any], password_stdin: bool) -> Any:
        """Asks for the password only if the gateway says that this change needs it."""
        try:
            return self.call(method, path, body)
        except Refused as refused:
            if refused.reason != "presence_required":
                raise
        return self.call(method, path, {**body, "presence": presence(password_stdin)})

    def items(self, path: str, **query: object) -> Iterator[Any]:
        """Of every page."""
        cursor = None
        while True:
            page = self.call("GET", path, None, **query, limit=1000, cursor=cursor)
            yield from page["items"]
            if not (cursor := page["next"]):
                return

    @property
    def _origin(self) -> str:
        return self.base.removesuffix("/api/v1").removesuffix("/_remit")

    @contextmanager
    def _reply(self, method: str, path: str, body: dict[str, Any] | None, query: dict[str, object]) -> Iterator[Any]:
        given = urlencode({name: value for name, value in query.items() if value is not None})
        data = None if body is None else json.dumps({k: v for k, v in body.items() if v is not None}).encode()
        request = urllib.request.Request(f"{self.base}{path}{'?' if given else ''}{given}", data, method=method)  # noqa: S310
        request.add_header("Content-Type", "application/json")
        if self.bearer:
            request.add_unredirected_header("Authorization", f"Bearer {self.bearer}")
        try:
            try:
                with self._open(request) as reply:
                    yield reply
            except urllib.error.HTTPError as refusal:
                said = json.load(refusal)
                raise Refused(refusal.code, said["reason"], said.get("message", said["error"])) from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            mend = "Is 'remit serve' running? REMIT_URL names the admin listener."
            if isinstance(cause, ssl.SSLCertVerificationError):
                cause = f"its certificate is not trusted ({cause.verify_message.rstrip('.')})"
                mend = "Use a name that the certificate has. For a private CA, name its file in SSL_CERT_FILE."
            cause = getattr(cause, "strerror", None) or cause
            raise Refused(_UNREACHABLE, "unreachable", f"Cannot reach {self._origin}: {cause}.\n{mend}") from None
        except ValueError, LookupError, TypeError:
            mend = "REMIT_URL names the admin listener."
            raise Refused(_UNREACHABLE, "unreachable", f"{self._origin} does not answer as Remit.\n{mend}") from None

    def _open(self, request: urllib.request.Request) -> Any:
        """After `remit serve &`, the next command may come first. A refused connection is safe to retry."""
        local = urlsplit(self.base).hostname in _THIS_MACHINE
        opener = urllib.request.build_opener(_NoRedirects, urllib.request.ProxyHandler({} if local else None))
        deadline, told = time.monotonic() + (START_SECONDS if local and self.awaits_start else 0), False
        while True:
            try:
                return opener.open(request, timeout=_TIMEOUT_SECONDS)
            except urllib.error.URLError as error:
                if not isinstance(error.reason, ConnectionRefusedError) or time.monotonic() >= deadline:
                    raise
            if not told:
                typer.echo(f"Waiting for the gateway at {self._origin} to start...", err=True)
                told = True
            time.sleep(0.1)


def presence(password_stdin: bool) -> dict[str, str]:
    return {"password": ask_password("Your password, to prove that you are present", password_stdin)}


def admin_url(given: str | None = None) -> str:
    url = (given or os.environ.get("REMIT_URL") or saved.read().current or DEFAULT_URL).strip().rstrip("/")
    if not url.lower().startswith(("http://", "https://")):
        fail(f"The gateway's URL must begin with http:// or https://, as in {DEFAULT_URL}.", 2)
    return url.removesuffix("/api/v1")


def admin_client(url: str, bearer: str | None) -> Client:
    return Client(f"{url}/api/v1", bearer, awaits_start=True)


def signed_in(*, to_mint: bool = False) -> Client:
    url = admin_url()
    launcher_key = os.environ.get("REMIT_LAUNCHER_KEY") if to_mint else None
    bearer = (launcher_key or os.environ.get("REMIT_TOKEN") or saved.read().tokens.get(url, "")).strip()
    if not (bearer.isascii() and bearer.isidentifier()):
        fail(f"You are not signed in to {url}. Run 'remit login', or set REMIT_TOKEN to an API token.", 3)
    return admin_client(url, bearer)


def path_of(*segments: str) -> str:
    return "".join(f"/{quote(segment, safe='')}" for segment in segments)
