import asyncio
import json
import os
import shlex

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from tests.support.clients import PASSWORD
from tests.support.plain_mcp import fixture_url, mcp_agent  # noqa: F401
from tests.support.processes import Host


class CommandLine:
    """`remit` in a thread, which saves the start of a process. Standard input holds the password unless told."""

    async def __call__(self, line, stdin=f"{PASSWORD}\n", status=0):
        result = await asyncio.to_thread(
            CliRunner().invoke, app, shlex.split(line), stdin, catch_exceptions=False, prog_name="remit"
        )
        assert result.exit_code == status, (line, result.output)
        return result

    async def json(self, line, **options):
        return json.loads((await self(f"{line} --json", **options)).stdout)


@pytest.fixture
def signed_in(remit, monkeypatch):
    monkeypatch.setenv("REMIT_URL", remit.admin_url)
    monkeypatch.setenv("REMIT_TOKEN", remit.admin.token)


@pytest.fixture
def cli(signed_in):
    return CommandLine()


@pytest.fixture
async def host(tmp_path):
    async with Host.opened(tmp_path) as opened:
        yield opened


@pytest.fixture
def shell(signed_in, host):
    """Real processes, as the admin."""
    host.environment = dict(os.environ)
    return host


@pytest.fixture
async def launcher_key(remit, agent):
    return (await remit.admin.present("POST", f"{agent.path}/launcher-keys")).ok()["token"]
