"""A modern client's call that stays with one worker while the client asks its user."""

from gateway import app
from tests.mcp_peers import catalogues
from tests.mcp_peers.conformance import MODERN
from tests.mcp_peers.servers import journal_lines
from tests.support.stack import Stack

TOOLS = {"confirm_wipe": {"effect": "write"}}
HEADERS = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "confirm_wipe"}
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}


def confirm_wipe(agent, target, **params):
    params |= {"name": "confirm_wipe", "arguments": {"target": target}, "_meta": META}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return agent.post("/mcp/fixture", message, headers=HEADERS)


async def test_a_call_that_is_parked_when_its_node_stops_gets_an_outcome(
    start_remit, database_url, fixture_urls, journal, tmp_path, monkeypatch
):
    monkeypatch.setattr(app, "DRAIN_SECONDS", 0.1)
    upstreams = {"fixture": {"mcp": fixture_urls["http-legacy"], "tools": TOOLS}}
    remit = await start_remit(catalogues.as_text(upstreams))
    agent = await catalogues.agent_for(remit.admin, upstreams)
    async with Stack.started(tmp_path, database_url, catalogues.as_text(upstreams), "") as leaving:
        asking = await confirm_wipe(agent.through(leaving), "abandoned")
        assert asking.ok()["result"]["resultType"] == "input_required"

    assert (await remit.admin.decision(asking))["outcome"]["state"] == "cut_short"
    assert "wipe abandoned" not in journal_lines(journal)


async def test_the_round_that_is_carried_to_a_child_process_cannot_be_sent_again(start_remit, journal):
    upstreams = {"fixture": catalogues.fixture_places({}, journal)["stdio-modern"] | {"tools": TOOLS}}
    first, second = [await start_remit(catalogues.as_text(upstreams)) for _ in range(2)]
    agent = await catalogues.agent_for(first.admin, upstreams)

    asking = (await confirm_wipe(agent, "carried")).ok()["result"]
    answers = {key: {"action": "accept", "content": {"confirm": True}} for key in asking["inputRequests"]}
    next_round = {"requestState": asking["requestState"], "inputResponses": answers}
    done = await confirm_wipe(agent.through(second), "carried", **next_round)
    assert done.ok()["result"]["structuredContent"]["wiped"]

    for node in (first, second):
        again = await confirm_wipe(agent.through(node), "carried", **next_round)
        assert again.json["error"]["data"]["remit/decision"]["reason"] == "round_invalid"
    assert journal_lines(journal).count("wipe carried") == 1
