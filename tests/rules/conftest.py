import pytest

from tests.cli.conftest import CommandLine


@pytest.fixture
def start(start_remit):
    """A gateway, and an agent that has declared `tools`."""

    async def started(catalogue, tools=("crm_pay",)):
        remit = await start_remit(catalogue)
        return remit, await remit.admin.agent(list(tools), key="bot")

    return started


@pytest.fixture
def cli_as(monkeypatch):
    def signed_in(person):
        monkeypatch.setenv("REMIT_URL", person.admin_url)
        monkeypatch.setenv("REMIT_TOKEN", person.token)
        return CommandLine()

    return signed_in
