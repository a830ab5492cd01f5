"""P3 for a call that the gate decides from remembered facts: only the commit stands between it and the upstream."""

import asyncio
from datetime import timedelta

import pytest

from gateway.gate import memory
from gateway.gate.lane import Lane
from gateway.store import gate as store
from tests.promises.test_p3_narrowing import CALL, NARROWINGS, owner_and_agent
from tests.support.clients import eventually
from tests.support.rules import ALLOWED, LIMITED, pay, paying, rule

IN_SQL = {name: (narrowing.in_sql, narrowing.reason) for name, narrowing in NARROWINGS.items()} | {
    "an expired session": ("UPDATE sessions SET expires_at = now()", "session_expired"),
    "an expired credential": ("UPDATE credentials SET expires_at = now()", "credential_expired"),
    "a deleted declaration": ("DELETE FROM declared_tools", "tool_undeclared"),
    "the person alone": ("UPDATE people SET offboarded_at = now() WHERE role <> 'admin'", "delegator_gone"),
    "a newer session, ended": (
        """
        INSERT INTO sessions (organization_id, workload_id, credential_id, purpose, created_at, expires_at, ended_at)
        SELECT organization_id, workload_id, credential_id, 'newer', now(), expires_at, now() FROM sessions
        """,
        "session_ended",
    ),
    "change of owner": (
        "UPDATE people SET role = 'member' WHERE role = 'admin';"
        "UPDATE workloads SET delegator_id = (SELECT id FROM people WHERE role = 'member')",
        "delegator_lacks_permission",
    ),
}


@pytest.fixture(autouse=True)
def lasting_memory(monkeypatch):
    """So that no test passes because the facts had grown too old to be used."""
    monkeypatch.setattr(memory, "CLOCK_SECONDS", 3600)
    monkeypatch.setattr(memory, "MOST_LAG", timedelta(hours=1))


@pytest.fixture
def reads(monkeypatch):
    """The tool of each call whose facts were read from the database."""
    tools, read = [], store.read

    async def noting(connection, organization, queries):
        tools.extend(query.tool for query in queries if query.tool)
        return await read(connection, organization, queries)

    monkeypatch.setattr(store, "read", noting)
    return tools


@pytest.fixture
def lanes(monkeypatch):
    used, submit = set(), Lane.submit

    def noting(lane, ticket):
        used.add(lane)
        return submit(lane, ticket)

    monkeypatch.setattr(Lane, "submit", noting)
    return used


@pytest.fixture
def remember(reads, upstream):
    async def call_twice(agent, **options):
        (await agent.get(CALL, **options)).ok()
        reads.clear()
        (await agent.get(CALL, **options)).ok()
        assert reads == []
        upstream.seen.clear()

    return call_twice


@pytest.fixture
async def other_node(remit, start_remit):
    return await start_remit()


async def open_session(agent):
    return (await agent.post("/_remit/sessions", {"purpose": "newer"})).ok()["id"]


async def in_one_batch(lanes, *starts):
    """Each of `starts` begins a request. The lane takes none until all are queued, in that order."""
    (lane,) = lanes
    batcher, calls = lane._batcher, []

    async def all_queued():
        return len(batcher._queue) == len(calls)

    width, batcher._width = batcher._width, 0
    for start in starts:
        calls.append(await start())
        await eventually(all_queued)
    batcher._width = width
    await batcher._run()
    return await asyncio.gather(*calls)


def paying_with(agent, before=None, **fields):
    async def start():
        if before:
            await before()
        return asyncio.ensure_future(pay(agent, **fields))

    return start


async def test_a_repeated_allow_skips_the_read_and_is_recorded_like_the_first(remit, agent, reads):
    replies = [await agent.get(CALL) for _ in range(3)]

    assert reads == ["crm_get_contact"]
    facts = [(await remit.admin.decision(reply))["facts"] for reply in replies]
    times = [one.pop("now") for one in facts]
    assert facts == [facts[0]] * 3
    assert len(set(times)) == 3
    query = "SELECT id::text FROM trail WHERE kind = 'decision' AND at <= now() ORDER BY "
    for order in ("id", "at"):
        assert [row[0] for row in await remit.sql(query + order)] == [reply.decision_id for reply in replies]


@pytest.mark.parametrize(("change", "reason"), IN_SQL.values(), ids=IN_SQL)
async def test_a_narrowing_in_plain_sql_refuses_the_next_call(remit, upstream, remember, change, reason):
    _, agent = await owner_and_agent(remit)
    await remember(agent)

    async with remit.as_owner() as connection:
        await connection.execute(change)

    assert (await agent.get(CALL)).json.get("reason") == reason
    assert upstream.seen == []
    verdicts = [row[0] for row in await remit.sql("SELECT verdict FROM trail WHERE kind = 'decision' ORDER BY seq")]
    assert [verdict == "allow" for verdict in verdicts] == [True, True, False]


async def test_a_narrowing_through_another_node_refuses_the_next_call(remit, other_node, upstream, remember):
    for name, narrowing in NARROWINGS.items():
        owner, agent = await owner_and_agent(remit)
        await remember(agent.through(other_node))

        (await narrowing.through_the_api(remit.admin, owner, agent)).ok()

        assert (await agent.through(other_node).get(CALL)).json.get("reason") == narrowing.reason, name
        assert upstream.seen == [], name


async def test_a_change_of_owner_refuses_the_next_call(remit, other_node, upstream, remember):
    _, agent = await owner_and_agent(remit)
    await remember(agent.through(other_node))

    (await remit.admin.present("PATCH", f"{agent.path}/owner", {"owner_user_id": remit.admin.id})).ok()

    assert (await agent.through(other_node).get(CALL)).refusal == (401, "credential_revoked")
    assert upstream.seen == []


async def test_a_rotated_secret_stops_when_its_overlap_ends_though_no_row_changes(remit, agent, upstream, remember):
    await remember(agent)
    ((end,),) = await remit.sql(
        """
        UPDATE credentials
        SET previous_hash = secret_hash, secret_hash = sha256(secret_hash), previous_until = now() + interval '3 s'
        RETURNING previous_until
        """
    )
    await remember(agent)

    await remit.sql("SELECT pg_sleep_until($1)", end)

    assert (await agent.get(CALL)).refusal == (401, "credential_revoked")
    assert upstream.seen == []


async def test_a_newer_session_is_the_one_recorded_and_its_end_refuses(remit, agent, other_node, upstream, remember):
    await remember(agent)
    newer = await open_session(agent.through(other_node))
    assert (await remit.admin.decision(await agent.get(CALL)))["facts"]["session"]["id"] == newer

    await remember(agent)
    newest = await open_session(agent.through(other_node))
    (await agent.through(other_node).delete(f"/_remit/sessions/{newest}")).ok()

    assert (await agent.get(CALL)).refusal == (403, "session_ended")
    assert upstream.seen == []


async def test_a_named_session_outlives_a_newer_one_but_not_its_own_end(remit, agent, upstream, remember):
    session = agent.credential["session"]["id"]
    named = {"Remit-Session": session}
    await open_session(agent)
    await remember(agent, headers=named)

    await remit.sql("UPDATE sessions SET ended_at = now() WHERE id = $1", session)

    assert (await agent.get(CALL, headers=named)).refusal == (403, "session_ended")
    assert upstream.seen == []


async def test_a_time_told_by_a_clock_that_stood_still_is_not_recorded(remit, agent, remember, lanes):
    await remember(agent)
    (lane,) = lanes
    lane._memory._database_time -= timedelta(hours=2)
    ((before,),) = await remit.sql("SELECT now()")

    reply = await agent.get(CALL)

    assert reply.status == 200
    assert await remit.sql("SELECT FROM trail WHERE id = $1 AND at > $2", reply.decision_id, before) != []


async def test_a_halt_stops_the_remembered_calls_behind_it_in_its_batch(start_remit, upstream, lanes):
    remit = await start_remit(paying("rules:", rule("args.amount > 100", "halt")))
    agent = await remit.admin.agent(["crm_pay"])
    (await pay(agent, amount=1)).ok()

    replies = await in_one_batch(lanes, *(paying_with(agent, amount=amount) for amount in (1, 500, 1)))

    assert [reply.json.get("reason") for reply in replies] == [None, "rule", "agent_quarantined"]
    assert len(upstream.seen) == 2


@pytest.mark.parametrize(("old", "new"), [(1, 1), (2, 1)])
async def test_calls_from_before_and_after_a_reload_count_together_in_one_batch(start_remit, lanes, old, new):
    remit = await start_remit(paying("limit: 3/hour"))
    agent = await remit.admin.agent(["crm_pay"])
    (await pay(agent)).ok()
    reloading = paying_with(agent, lambda: remit.reload(paying("limit: 5/hour")))

    replies = await in_one_batch(lanes, *[paying_with(agent)] * old, *[reloading] * new)
    replies += [await pay(agent) for _ in range(5 - old - new)]

    assert [reply.refusal for reply in replies] == [ALLOWED] * 4 + [LIMITED]


async def test_a_repeated_lack_of_authority_skips_the_read_and_follows_a_new_session_and_a_grant(remit, reads):
    agent = await remit.admin.agent(delegation=[])
    await agent.get(CALL)
    reads.clear()
    assert (await agent.get(CALL)).refusal == (403, "not_delegated")
    assert reads == []

    newer = await open_session(agent)
    refused = await agent.get(CALL)
    recorded = await remit.sql("SELECT detail->'facts'->'session'->>'id' FROM trail WHERE id = $1", refused.decision_id)
    assert (refused.refusal, recorded[0][0]) == ((403, "not_delegated"), newer)

    (await remit.admin.present("PUT", f"/agents/{agent.key}/delegation", {"delegation": ["crm:read"]})).ok()
    (await agent.get(CALL)).ok()
