import pytest

from gateway.identity import provider as provider_module
from tests.support.scripted_provider import Employee, ScriptedProvider
from tests.support.stack import CRM


@pytest.fixture
async def provider(aiohttp_raw_server):
    return await ScriptedProvider.started(aiohttp_raw_server)


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(provider_module, "PAUSE_SECONDS", 0)


@pytest.fixture
def configure(remit, provider):
    async def reload(more="", **options):
        await remit.reload(f"{CRM}identity:\n{provider.entry(more=more, **options)}")

    return reload


@pytest.fixture
async def employee(remit, provider, configure):
    """Not yet signed in, where newcomers are welcome."""
    await configure("create_people: true")
    return Employee(remit, provider)
