import pytest

from tests.support.mcp_wire import ScriptedUpstream, tool
from tests.support.personal import GRANT, Company, file_with, identity
from tests.support.token_provider import TokenProvider


@pytest.fixture
async def provider():
    async with TokenProvider().serving() as serving:
        yield serving


@pytest.fixture
async def server():
    async with ScriptedUpstream().serving() as serving:
        serving.lists["tools"] = [tool(name) for name in ("read", "write", "whoami", "export")]
        yield serving


@pytest.fixture
async def company(start_remit, provider, server):
    return Company(await start_remit(file_with(server, identity(provider, GRANT))), provider, server)
