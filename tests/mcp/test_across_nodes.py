"""What passes during a call, for every official client and either era of upstream.

Each message goes to the other of two nodes. So an answer, a cancellation or a second round never comes to the node
that holds the call.
"""

import asyncio
import secrets
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
import pytest_asyncio

from tests.mcp.conftest import WAYS
from tests.mcp_peers import catalogues
from tests.mcp_peers.balancer import round_robin
from tests.mcp_peers.clients import CLIENTS, MODERN_CLIENTS, ClientError, connect
from tests.mcp_peers.results import refusal_in, text_of
from tests.mcp_peers.servers import journal_lines
from tests.support.clients import Agent, Person
from tests.support.processes import until
from tests.support.stack import Stack

pytestmark = pytest.mark.asyncio(loop_scope="module")

every_client = pytest.mark.parametrize("client", CLIENTS)
every_way = pytest.mark.parametrize("way", WAYS)
either_era = pytest.mark.parametrize("way", ["http-modern", "http-legacy"])

TOOLS = {
    "add": {"effect": "read"},
    "log_at": {"effect": "read"},
    "slow": {"effect": "write"},
    "test_elicitation": {"effect": "write"},
    "ask_twice": {"effect": "write"},
    "wipe": {"resource": "{args.target}"},
    "confirm_wipe": {"resource": "{args.target}"},
}
LEVELS = ["debug", "info", "warning", "error"]
CONFIRM = {"action": "accept", "content": {"confirm": True}}


@dataclass
class Nodes:
    urls: list[str]
    admin: Person
    agent: Agent

    @asynccontextmanager
    async def session(self, client, way, token=None, **options):
        async with (
            round_robin(*self.urls) as url,
            connect(client, f"{url}/mcp/{way}", token or self.agent.token, **options) as session,
        ):
            yield session

    async def approve(self, approval_id):
        (await self.admin.present("POST", f"/approvals/{approval_id}/approve")).ok()

    async def decisions(self, tool, resource):
        """Oldest first."""
        found = (await self.admin.get(f"/decisions?tool={tool}")).ok()["items"]
        return [decision for decision in reversed(found) if decision["resource"] == resource]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def nodes(postgres, fixture_urls, journal, tmp_path_factory):
    upstreams = catalogues.with_tools(catalogues.fixture_places(fixture_urls, journal), TOOLS)
    folder, catalogue = tmp_path_factory.mktemp("nodes"), catalogues.as_text(upstreams)
    async with (
        postgres.database() as database_url,
        Stack.started(folder, database_url, catalogue, "") as first,
        Stack.started(folder, database_url, catalogue, "") as second,
    ):
        agent = await catalogues.agent_for(first.admin, upstreams)
        yield Nodes([first.agents_url, second.agents_url], first.admin, agent)


@pytest.fixture
def target():
    return secrets.token_hex(8)


async def offered_approval(session):
    """The id in the link that the client was asked to open."""
    await until(lambda: session.elicitations)
    assert session.elicitations[0]["mode"] == "url"
    return session.elicitations[0]["url"].rpartition("/")[2]


@every_way
@every_client
async def test_progress_arrives_in_order(nodes, client, way):
    async with nodes.session(client, way) as session:
        assert text_of(await session.call("slow")) == "done"
        await until(lambda: len(session.progress) >= 3)
        assert session.progress == [{"progress": step, "total": 3} for step in (1, 2, 3)]


@every_way
@every_client
async def test_logs_arrive_from_the_level_that_the_client_chose(nodes, client, way):
    for level in ("debug", "warning"):
        async with nodes.session(client, way, log_level=level) as session:
            if client not in MODERN_CLIENTS:
                await session.set_log_level(level)
            await session.call("log_at", {"levels": LEVELS})
            await until(lambda: any(line["level"] == LEVELS[-1] for line in session.logs))
            heard = [(line["level"], line["data"]) for line in session.logs]
            assert heard == [(each, f"A line at {each}.") for each in LEVELS[LEVELS.index(level) :]]


@every_way
@pytest.mark.parametrize("client", MODERN_CLIENTS)
async def test_a_modern_client_that_names_no_level_hears_no_logs(nodes, client, way):
    async with nodes.session(client, way, log_level=None) as session:
        assert text_of(await session.call("log_at", {"levels": LEVELS})) == "Logged."
    assert session.logs == []


# Python 1.x tells the server nothing when a call is cancelled.
@every_way
@pytest.mark.parametrize("client", [client for client in CLIENTS if client != "python-1"])
async def test_a_cancellation_reaches_the_upstream_and_the_session_goes_on(nodes, journal, target, client, way):
    async with nodes.session(client, way) as session:
        call = asyncio.create_task(session.call("slow", {"pause": 600, "label": target}))
        await until(lambda: session.progress)
        call.cancel()
        await until(lambda: f"cancelled {target}" in journal_lines(journal))
        assert text_of(await session.call("add", {"a": 1, "b": 2})) == "3"


@every_way
@every_client
async def test_an_upstreams_form_is_put_to_the_user_and_the_answer_comes_back(nodes, target, client, way):
    answer = {"action": "accept", "content": {"username": target, "email": "owner@example.com"}}
    async with nodes.session(client, way, answer=answer) as session:
        assert target in text_of(await session.call("test_elicitation", {"message": "Who are you?"}))
        (asked,) = session.elicitations
        assert asked["message"] == "Who are you?"
        assert asked["requestedSchema"]["properties"].keys() == answer["content"].keys()


@every_way
@every_client
async def test_a_second_question_follows_the_first_and_progress_follows_both(nodes, client, way):
    async with nodes.session(client, way, answer=CONFIRM) as session:
        assert text_of(await session.call("ask_twice")) == "Asked twice."
        assert [asked["message"] for asked in session.elicitations] == ["Sure?", "Quite sure?"]
        # TypeScript 2.x also reports progress of its own for each round.
        await until(lambda: {"progress": 1, "total": 1} in session.progress)


@either_era
@every_client
async def test_a_user_who_declines_the_form_is_heard_by_the_upstream(nodes, client, way):
    async with nodes.session(client, way, answer={"action": "decline"}) as session:
        assert text_of(await session.call("test_elicitation", {"message": "Who are you?"})) == '{"action":"decline"}'


@either_era
@every_client
async def test_one_call_offers_the_link_waits_for_the_human_and_runs(nodes, journal, target, client, way):
    async with nodes.session(client, way, answer={"action": "accept"}) as session:
        call = asyncio.create_task(session.call("wipe", {"target": target}))
        approval_id = await offered_approval(session)
        await asyncio.wait([call], timeout=0.2)  # agreeing to open the link approves nothing
        assert not call.done() and f"wipe {target}" not in journal_lines(journal)

        await nodes.approve(approval_id)
        assert (await call)["structuredContent"] == {"target": target, "wiped": True}
        assert len(session.elicitations) == 1
    assert journal_lines(journal).count(f"wipe {target}") == 1


@every_client
async def test_a_call_that_waits_on_the_link_hears_of_a_denial(nodes, journal, target, client):
    async with nodes.session(client, "http-modern", answer={"action": "accept"}) as session:
        call = asyncio.create_task(session.call("wipe", {"target": target}))
        (await nodes.admin.post(f"/approvals/{await offered_approval(session)}/deny", {"note": "Not today."})).ok()
        result = await call
    assert refusal_in(result)["reason"] == "approval_denied" and "Not today." in result["content"][0]["text"]
    assert f"wipe {target}" not in journal_lines(journal)


@either_era
@every_client
async def test_declining_the_link_gives_the_result_that_any_client_gets(nodes, journal, target, client, way):
    async with nodes.session(client, way, answer={"action": "decline"}) as session:
        refusal = refusal_in(await session.call("wipe", {"target": target}))
        assert refusal["reason"] == "approval_required"
        assert refusal["approval"]["id"] == await offered_approval(session)
        assert f"wipe {target}" not in journal_lines(journal)

        await nodes.approve(refusal["approval"]["id"])
        assert (await session.call("wipe", {"target": target}))["structuredContent"]["wiped"]
        assert len(session.elicitations) == 1


@every_way
@every_client
async def test_an_upstreams_question_after_an_approval_needs_no_second_one(nodes, journal, target, client, way):
    async with nodes.session(client, way, answer=CONFIRM) as session:
        call = asyncio.create_task(session.call("confirm_wipe", {"target": target}))
        approval_id = await offered_approval(session)
        await nodes.approve(approval_id)
        assert (await call)["structuredContent"] == {"target": target, "wiped": True}
        assert [asked["message"] for asked in session.elicitations[1:]] == [f"Wipe {target}?"]

    assert journal_lines(journal).count(f"wipe {target}") == 1
    decisions = await nodes.decisions(f"{way}_confirm_wipe", target)
    assert {decision["approval_id"] for decision in decisions} - {None} == {approval_id}
    assert [decision["human_present"] for decision in decisions].count(True) == 1


@every_client
async def test_a_credential_revoked_in_mid_session_fails_on_its_next_message(nodes, journal, target, client):
    agent = await nodes.admin.mint(nodes.agent)
    async with nodes.session(client, "http-legacy", agent.token) as session:
        for _ in nodes.urls:
            assert text_of(await session.call("add", {"a": 1, "b": 2})) == "3"
        revoked = await nodes.admin.delete(f"{agent.path}/credentials/{agent.credential['id']}")
        assert revoked.status < 300

        with pytest.raises(ClientError) as raised:
            await session.call("slow", {"label": target})
    assert 401 in (raised.value.status, raised.value.code)
    assert f"started {target}" not in journal_lines(journal)
