"""Every test runs against real parts: PostgreSQL as the weak role, and real sockets on loopback."""

import os
from contextlib import AsyncExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.postgres import Server
from tests.support.stack import CRM, Stack
from tests.support.upstream import Upstream

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Under CI nothing may be skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def own_logins(monkeypatch, tmp_path_factory):
    """No command that a test runs may use or replace the sign-in of whoever runs the tests."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    for name in [name for name in os.environ if name.startswith("REMIT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    with Server.started() as server:
        yield server


@pytest.fixture
async def database_url(postgres):
    """The owner's URL of a migrated database that no other test sees."""
    async with postgres.database() as url:
        yield url


@pytest.fixture
async def upstream(aiohttp_raw_server):
    recorder = Upstream()
    server = await aiohttp_raw_server(recorder.handle)
    recorder.url = f"http://127.0.0.1:{server.port}"
    return recorder


@pytest.fixture
async def start_remit(database_url, upstream, tmp_path):
    """Starts a gateway on a catalogue's text, in which `UPSTREAM` stands for the recording upstream's URL."""
    async with AsyncExitStack() as started:

        async def start(catalogue=CRM, url=database_url):
            return await started.enter_async_context(Stack.started(tmp_path, url, catalogue, upstream.url))

        yield start


@pytest.fixture
async def remit(start_remit):
    return await start_remit()


@pytest.fixture
async def agent(remit):
    """The admin's, with every tool of the sample catalogue but `crm_export`, writes on, and a session."""
    return await remit.admin.agent()
