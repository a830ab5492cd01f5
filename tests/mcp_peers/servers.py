"""The servers, as processes. The launchers are plain context managers, so that a fixture of any scope can use them."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.mcp_peers.installs import node_command

HERE = Path(__file__).parent
JOURNAL_VARIABLE = "FIXTURE_JOURNAL"
# One of server-everything's tools fetches any URL that this does not rule out, and another shows the environment.
EVERYTHING_ENVIRONMENT = {"GZIP_ALLOWED_DOMAINS": "localhost"}
PATIENCE = 60


def fixture_command(*options):
    """Over stdio, unless the options say otherwise. It runs from any folder, with an empty environment."""
    return [sys.executable, str(HERE / "fixture"), *options]


def everything_command():
    """Over stdio. Give it `EVERYTHING_ENVIRONMENT`."""
    return [*node_command("mcp-server-everything"), "stdio"]


@contextmanager
def fixture_server(*options, journal=None):
    """Its URL."""
    with listening(fixture_command("--http", *options), {JOURNAL_VARIABLE: str(journal)} if journal else {}) as port:
        yield f"http://127.0.0.1:{port}/mcp"


@contextmanager
def everything_server():
    """Its URL."""
    command = node_command("mcp-server-everything", "--require", HERE / "loopback.cjs")
    with listening([*command, "streamableHttp"], EVERYTHING_ENVIRONMENT) as port:
        yield f"http://127.0.0.1:{port}/mcp"


def journal_lines(journal):
    return journal.read_text().splitlines() if journal.exists() else []


@contextmanager
def listening(command, environment):
    """Runs a program that prints where it listens, and gives the port."""
    with (
        tempfile.NamedTemporaryFile() as output,  # a pipe would fill up
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output) as process,
    ):
        try:
            yield _announced_port(process, Path(output.name))
        finally:
            process.kill()


def _announced_port(process, output):
    deadline = time.monotonic() + PATIENCE
    while not (found := re.search(r"Listening at 127\.0\.0\.1:(\d+)\n", output.read_text())):
        assert process.poll() is None and time.monotonic() < deadline, f"It did not start:\n{output.read_text()}"
        time.sleep(0.02)
    return int(found[1])
