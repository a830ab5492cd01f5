"""`remit run` and `remit token`: credentials for a job, from your token or from a launcher key."""

import json
import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from gateway.cli.client import api, credentials, options, output
from gateway.cli.client.options import CredentialKind, Kind, Life, Writes
from gateway.cli.help import Commands
from gateway.cli.terminal import AsJson, fail
from gateway.core.model import MAX_SESSION_LIFE

app = Commands()

Agent = Annotated[
    str,
    typer.Option("--agent", metavar="KEY", envvar="REMIT_AGENT", help="The agent.", autocompletion=options.agent_keys),
]

_SESSION_SECONDS = int(MAX_SESSION_LIFE.total_seconds())
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Format(StrEnum):
    PLAIN = "plain"
    HEADERS = "headers"
    GIT = "git"


@app.command()
def token(
    agent: Agent,
    purpose: Annotated[str, typer.Option(metavar="TEXT", help="What its session is for.")] = "remit token",
    writes: Writes = False,
    kind: CredentialKind = Kind.WORKLOAD,
    life: Life = None,
    shape: Annotated[
        Format, typer.Option("--format", help="headers is a JSON object; git, its helpers' form.")
    ] = Format.PLAIN,
    as_json: AsJson = False,
    git_operation: Annotated[str, typer.Argument(hidden=True)] = "get",
) -> None:
    """Print a fresh credential, as a credential helper does.

    It is minted with REMIT_LAUNCHER_KEY if that is set, and lasts 4 hours unless --ttl says less.
    """
    if git_operation != "get":
        if shape is not Format.GIT:
            fail("remit token takes no argument. Name the agent with --agent.", 2)
        return  # git also asks a helper to store and to erase
    life = _SESSION_SECONDS if life is None else life
    minted = credentials.mint(api.signed_in(to_mint=True), agent, kind, writes, life, purpose)
    if as_json:
        output.print_json(minted)
    elif shape is Format.HEADERS:
        typer.echo(json.dumps({"Authorization": f"Bearer {minted['token']}"}))
    else:
        typer.echo(f"username=remit\npassword={minted['token']}" if shape is Format.GIT else minted["token"])


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    agent: Agent,
    purpose: Annotated[str, typer.Option(metavar="TEXT", help="What this run is for.")],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    writes: Writes = False,
    kind: CredentialKind = Kind.WORKLOAD,
    life: Life = None,
    session_life: Annotated[
        int,
        typer.Option(
            "--session-ttl",
            parser=options.seconds,
            metavar="TIME",
            help="A session's life. It is renewed as the command runs.",
        ),
    ] = "1h",  # type: ignore[assignment]
) -> None:
    """Run a command with a credential of its own.

    The command gets REMIT_GATEWAY_URL and REMIT_AGENT_TOKEN. The credential is revoked when it ends.
    """
    if not 1 <= session_life <= _SESSION_SECONDS:
        fail(f"--session-ttl is {_SESSION_SECONDS // 3600}h at most, and a second at least.", 2)
    child = _Child()
    minted = credentials.mint(api.signed_in(to_mint=True), agent, kind, writes, life, purpose=None)
    gateway = api.Client(f"{minted['gateway_url']}/_remit", minted["token"])
    try:
        session = {"purpose": purpose, "ttl_seconds": session_life}
        opened = gateway.call("POST", "/sessions", session)
        threading.Thread(
            target=_keep_renewing, args=(gateway, session, opened["id"], session_life), daemon=True
        ).start()
        environment = {name: value for name, value in os.environ.items() if name not in api.SECRET_VARIABLES}
        environment |= {"REMIT_GATEWAY_URL": minted["gateway_url"], "REMIT_AGENT_TOKEN": minted["token"]}
        raise typer.Exit(child.run(command, environment))
    finally:
        try:
            gateway.call("DELETE", "/credential")
        except api.Refused as refused:
            if refused.status != 401:  # dead already
                mend = f"remit agent credential revoke {agent} {minted['prefix']}"
                typer.echo(f"The credential was not revoked: {refused}\nRevoke it with: {mend}", err=True)


def _keep_renewing(gateway: api.Client, session: dict[str, object], session_id: str, life: int) -> None:
    """Renews at half-life; but not a session that someone ended, nor over one that the command opened."""
    pause = life / 2
    renewed: str | None = session_id  # None while the reply to a renewal is missing
    while True:
        time.sleep(pause)
        try:
            newest = gateway.call("GET", "/whoami")["session"]
            if newest["ended"] or renewed not in (None, newest["id"]):
                return
            renewed = None
            renewed, pause = gateway.call("POST", "/sessions", session)["id"], life / 2
        except api.Refused as refused:
            if refused.status == 401:
                return
            pause = life / 20


class _Child:
    """Catches signals from before the credential is minted, so that none can skip its revocation."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []
        for number in _PASSED_ON:
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup; the command inherits that
                signal.signal(number, self._pass_on)

    def run(self, command: list[str], environment: dict[str, str]) -> int:
        """Its exit status, as a shell would give it."""
        if self._early:
            return 128 + self._early[0]
        try:
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            fail(f"Cannot run {command[0]}: {error.strerror}.", 127 if isinstance(error, FileNotFoundError) else 126)
        for number in self._early:
            self._process.send_signal(number)
        status = self._process.wait()
        return status if status >= 0 else 128 - status

    def _pass_on(self, number: int, frame: object) -> None:
        if self._process is None:
            self._early.append(number)
        elif not (number in _FROM_THE_KEYBOARD and _has_the_terminal()):  # which sent it to the command too
            self._process.send_signal(number)


def _has_the_terminal() -> bool:
    with suppress(OSError), open("/dev/tty", "rb") as terminal:  # noqa: PTH123
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
