"""Signing in through the browser, which comes back to a port on this machine with a code."""

import hmac
import queue
import secrets
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import typer

from gateway.cli.client import api
from gateway.cli.terminal import fail
from gateway.core.pkce import challenge_of

PATIENCE_SECONDS = 600


def sign_in(url: str, life: int | None) -> Any:
    """The token, as the API issues it."""
    verifier, state = secrets.token_urlsafe(48), secrets.token_urlsafe(16)
    codes: queue.SimpleQueue[str] = queue.SimpleQueue()
    with ThreadingHTTPServer(("127.0.0.1", 0), _receiver(state, codes)) as server:
        asked = {"port": server.server_port, "state": state, "challenge": challenge_of(verifier), "ttl": life}
        query = urlencode({name: value for name, value in asked.items() if value is not None})
        page = f"{url}/account/command-line?{query}"
        typer.echo(f"Confirm in a browser on this machine:\n{page}", err=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()  # some browsers block
        try:
            code = codes.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            fail(f"Nobody confirmed within {PATIENCE_SECONDS // 60} minutes.", 3)
        finally:
            server.shutdown()
    return api.admin_client(url, None).call("POST", "/tokens/exchange", {"code": code, "verifier": verifier})


def _receiver(state: str, codes: queue.SimpleQueue[str]) -> type[BaseHTTPRequestHandler]:
    class Receiver(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            # Any page and any user of this machine can reach the port.
            if "code" not in query or not hmac.compare_digest(query.get("state", "").encode(), state.encode()):
                self.send_error(404)
                return
            said = b"You can close this page, and go back to the terminal.\n"
            self.send_response(200)
            self.send_header("Content-Type", "text/plain")
            self.send_header("Content-Length", str(len(said)))
            self.end_headers()
            self.wfile.write(said)
            codes.put(query["code"])

        def log_message(self, *_: object) -> None:
            """The request's line holds the code."""

    return Receiver
