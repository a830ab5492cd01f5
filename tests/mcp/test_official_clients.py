"""Every official client against real servers, through `remit serve` with two workers."""

import asyncio
import json
import os
import secrets
from types import SimpleNamespace

import pytest
import pytest_asyncio

from tests.mcp.conftest import WAYS
from tests.mcp_peers import catalogues, servers
from tests.mcp_peers.clients import CLIENTS, MODERN_CLIENTS, connect
from tests.mcp_peers.conformance import LEGACY, MODERN
from tests.mcp_peers.results import refusal_in, text_of
from tests.support.clients import eventually
from tests.support.processes import PATIENCE, Host

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.parametrize("client", CLIENTS)]

EVERYTHING_WAYS = ("everything-http", "everything-stdio")
every_upstream = pytest.mark.parametrize("way", [*WAYS, *EVERYTHING_WAYS])

# Both servers are catalogued under the same names: one tool is allowed, one needs approval and one is refused.
FIXTURE_TOOLS = {
    "sum": {"name": "add", "effect": "read"},
    "grave": {"name": "wipe"},
    "withheld": {"name": "whoami", "effect": "read", "permission": "vault:read"},
}
EVERYTHING_TOOLS = {
    "sum": {"name": "get-sum", "effect": "read"},
    "grave": {"name": "echo"},
    "withheld": {"name": "get-tiny-image", "effect": "read", "permission": "vault:read"},
}


@pytest.fixture(scope="module")
def upstreams(fixture_urls, journal):
    with servers.everything_server() as url:
        everything = {
            "everything-http": {"mcp": url},
            "everything-stdio": {"command": servers.everything_command(), "env": servers.EVERYTHING_ENVIRONMENT},
        }
        fixture = catalogues.fixture_places(fixture_urls, journal)
        yield catalogues.with_tools(fixture, FIXTURE_TOOLS) | catalogues.with_tools(everything, EVERYTHING_TOOLS)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def served(postgres, upstreams, tmp_path_factory):
    async with postgres.database() as database_url, Host.opened(tmp_path_factory.mktemp("served")) as host:
        # This starts before `own_logins` has cleaned the environment.
        host.environment = {name: value for name, value in os.environ.items() if not name.startswith("REMIT_")}
        host.environment["XDG_CONFIG_HOME"] = str(host.folder)
        host.write(catalogues.as_text(upstreams), database_url)
        token = await host.found()
        serving = await host.serve("--workers", "2")
        admin = serving.person(token)
        agents = {way: await catalogues.agent_for(admin, {way: upstream}) for way, upstream in upstreams.items()}
        url = f"{serving.agents_url}/mcp"
        await asyncio.gather(*(until_listed(url, agent, f"{way}_sum") for way, agent in agents.items()))
        yield SimpleNamespace(url=url, admin=admin, agents=agents)
        assert await serving.process.stop() == 0
        assert "Traceback" not in serving.process.err


async def until_listed(url, agent, name):
    """A list does not wait long for a server that is still starting, as one may be on a busy machine."""

    async def is_listed():
        return any(tool["name"] == name for tool in await session.list_tools())

    async with connect("typescript-1", url, agent.token) as session:
        await eventually(is_listed, PATIENCE)


@every_upstream
async def test_a_client_lists_what_it_may_call_and_goes_on_after_a_refusal(served, client, way):
    async with connect(client, served.url, served.agents[way].token) as session:
        assert session.version == (MODERN if client in MODERN_CLIENTS else LEGACY)
        tools = {tool["name"]: tool for tool in await session.list_tools()}
        assert tools.keys() == {f"{way}_sum", f"{way}_grave", "remit_wait_for_approval", "remit_open_session"}
        assert tools[f"{way}_sum"]["inputSchema"]["required"] == ["a", "b"]
        assert "42" in text_of(await session.call(f"{way}_sum", {"a": 40, "b": 2}))

        refusal = refusal_in(await session.call(f"{way}_withheld"))
        assert (refusal["verdict"], refusal["reason"]) == ("deny", "not_delegated")
        assert (await served.admin.get(f"/decisions/{refusal['decision_id']}")).ok()["tool"] == f"{way}_withheld"

        assert "43" in text_of(await session.call(f"{way}_sum", {"a": 40, "b": 3}))


@every_upstream
async def test_a_client_waits_for_an_approval_and_its_call_runs_once(served, journal, client, way):
    target = secrets.token_hex(8)
    call = f"{way}_grave", {"message" if way in EVERYTHING_WAYS else "target": target}
    async with connect(client, served.url, served.agents[way].token) as session:
        await session.list_tools()  # from now on the SDK holds results to the output schema
        asked = await session.call(*call)
        approval = refusal_in(asked)["approval"]
        assert approval["url"] in asked["content"][0]["text"]

        waiting = asyncio.create_task(session.call("remit_wait_for_approval", {"approval_id": approval["id"]}))
        (await served.admin.present("POST", f"/approvals/{approval['id']}/approve")).ok()
        assert json.loads(text_of(await waiting))["status"] == "approved"
        assert f"wipe {target}" not in servers.journal_lines(journal)

        assert target in text_of(await session.call(*call))
        assert refusal_in(await session.call(*call))["approval"]["id"] != approval["id"]

    allowed = (await served.admin.get(f"/decisions?tool={way}_grave&verdict=allow")).ok()["items"]
    assert [decision["approval_id"] for decision in allowed].count(approval["id"]) == 1
    if way in WAYS:  # server-everything keeps no journal
        assert servers.journal_lines(journal).count(f"wipe {target}") == 1
