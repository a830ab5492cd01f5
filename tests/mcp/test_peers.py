"""The peers agree with each other when no gateway stands between them."""

import asyncio

import mcp
import pytest

from tests.mcp_peers import servers
from tests.mcp_peers.clients import CLIENTS, MODERN_CLIENTS, ClientError, connect
from tests.mcp_peers.conformance import LEGACY, MODERN
from tests.mcp_peers.shim import with_bearer
from tests.support.processes import until

every_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    return tmp_path_factory.mktemp("fixture") / "journal"


@pytest.fixture(scope="module")
def url(journal):
    with servers.fixture_server(journal=journal) as url:
        yield url


@pytest.fixture(scope="module")
def everything_url():
    with servers.everything_server() as url:
        yield url


@every_client
async def test_a_client_lists_calls_answers_and_hears(client, url, journal):
    async with connect(client, url, "secret", {"action": "accept", "content": {"confirm": True}}) as session:
        assert session.version == (MODERN if client in MODERN_CLIENTS else LEGACY)
        tools = {tool["name"]: tool for tool in await session.list_tools()}
        assert tools["wipe"]["annotations"]["destructiveHint"] and tools["wipe"]["outputSchema"]
        seen = (await session.call("whoami"))["structuredContent"]
        assert seen["headers"]["authorization"] == "Bearer secret"
        assert seen["capabilities"]["elicitation"] == {"form": {}, "url": {}}

        assert (await session.call("confirm_wipe", {"target": client}))["structuredContent"]["wiped"]
        assert [asked["message"] for asked in session.elicitations] == [f"Wipe {client}?"]
        assert servers.journal_lines(journal).count(f"wipe {client}") == 1

        await session.call("test_tool_with_logging")
        await until(lambda: [line["data"] for line in session.logs] == ["one", "two", "three"])
        assert (await session.get_prompt("test_simple_prompt"))["messages"]
        with pytest.raises(ClientError) as raised:
            await session.read_resource("test://nothing")
        assert raised.value.code == -32602


# Python 1.x tells the server nothing when a call is cancelled.
@pytest.mark.parametrize("client", [client for client in CLIENTS if client != "python-1"])
async def test_a_client_cancels_a_call_and_goes_on(client, url, journal):
    async with connect(client, url) as session:
        call = asyncio.create_task(session.call("slow", {"pause": 600, "label": client}))
        await until(lambda: session.progress == [{"progress": 1, "total": 3}])
        call.cancel()
        await until(lambda: f"cancelled {client}" in servers.journal_lines(journal))
        assert (await session.call("add", {"a": 1, "b": 2}))["structuredContent"] == {"result": 3}


@every_client
async def test_a_client_reaches_server_everything(client, everything_url):
    async with connect(client, everything_url) as session:
        assert session.version == LEGACY
        assert (await session.call("echo", {"message": "hello"}))["content"][0]["text"] == "Echo: hello"


async def test_the_shim_adds_a_credential_and_leaves_the_host(url):
    async with with_bearer(url, "secret") as shim, connect("typescript-1", shim) as session:
        headers = (await session.call("whoami"))["structuredContent"]["headers"]
    assert (headers["authorization"], f"http://{headers['host']}/mcp") == ("Bearer secret", shim)


@pytest.mark.parametrize(("options", "era"), [((), MODERN), (("--legacy-only",), LEGACY)])
async def test_the_fixture_speaks_over_stdio(options, era):
    program, *arguments = servers.fixture_command(*options)
    async with mcp.Client(mcp.StdioServerParameters(command=program, args=arguments)) as client:
        assert client.protocol_version == era
        assert (await client.call_tool("add", {"a": 1, "b": 2})).structured_content == {"result": 3}
