"""P3: once a narrowing is acknowledged, no allow is committed under the old authority, on any node."""

import asyncio
from typing import NamedTuple

import pytest

from tests.support.clients import eventually
from tests.support.interleaving import change_in_progress, write_in_progress

CALL = "/crm/contacts/7"


class Narrowing(NamedTuple):
    reason: str
    in_sql: str  # of a database with one agent, whose owner is not the admin
    route: str
    body: dict | None = None

    def through_the_api(self, admin, owner, agent):
        credential = agent.credential
        route = self.route.format(
            agent=agent.path, owner=owner, credential=credential["id"], session=credential["session"]["id"]
        )
        return admin.request(*route.split(), self.body)


NARROWINGS = {
    "demotion": Narrowing(
        "delegator_lacks_permission",
        "UPDATE people SET role = 'member' WHERE role <> 'admin'",
        "PATCH /users/{owner.id}",
        {"role": "member"},
    ),
    "a smaller role": Narrowing(
        "delegator_lacks_permission",
        "UPDATE roles SET permissions = '{}' WHERE name <> 'admin'",
        "PATCH /roles/{owner.role}",
        {"permissions": []},
    ),
    "a smaller delegation": Narrowing(
        "not_delegated", "UPDATE workloads SET delegation = '{}'", "PUT {agent}/delegation", {"delegation": []}
    ),
    "a disabled tool": Narrowing(
        "tool_disabled",
        "UPDATE declared_tools SET disabled = true",
        "PATCH {agent}/tools/crm_get_contact",
        {"disabled": True},
    ),
    "a withdrawn tool": Narrowing(
        "tool_withdrawn", "UPDATE declared_tools SET withdrawn_at = now()", "PUT {agent}/tools", {"tools": []}
    ),
    "end of session": Narrowing(
        "session_ended", "UPDATE sessions SET ended_at = now()", "DELETE {agent}/sessions/{session}"
    ),
    "quarantine": Narrowing(
        "agent_quarantined", "UPDATE workloads SET quarantined_at = now()", "POST {agent}/quarantine", {"note": "odd"}
    ),
    "suspension": Narrowing(
        "agent_suspended", "UPDATE workloads SET status = 'suspended'", "PATCH {agent}", {"status": "suspended"}
    ),
    "a revoked credential": Narrowing(
        "credential_revoked", "UPDATE credentials SET revoked_at = now()", "DELETE {agent}/credentials/{credential}"
    ),
    "rotation": Narrowing(
        "credential_revoked",
        "UPDATE credentials SET secret_hash = sha256(secret_hash)",
        "POST {agent}/credentials/{credential}/rotate",
    ),
    "revocation": Narrowing("agent_revoked", "UPDATE workloads SET revoked_at = now()", "DELETE {agent}"),
    "offboarding": Narrowing(
        "agent_revoked",
        "UPDATE people SET offboarded_at = now() WHERE role <> 'admin'; SELECT revoke_workload(id) FROM workloads",
        "DELETE /users/{owner.id}",
    ),
}


async def owner_and_agent(remit):
    owner = await remit.admin.add_person("crm:read")
    return owner, await owner.agent()


@pytest.mark.parametrize("narrowing", NARROWINGS.values(), ids=NARROWINGS)
async def test_a_call_decided_just_before_a_narrowing_is_decided_again(remit, upstream, narrowing):
    _, agent = await owner_and_agent(remit)

    async with change_in_progress(remit) as change:
        call = await change.run_into(agent.get(CALL))
        await change.connection.execute(narrowing.in_sql)

    assert (await call).json.get("reason") == narrowing.reason
    assert upstream.seen == []
    assert [row[0] for row in await remit.sql("SELECT verdict FROM trail WHERE kind = 'decision'")] == ["deny"]


@pytest.mark.parametrize(("table", "reason"), [("sessions", "session_expired"), ("credentials", "credential_expired")])
async def test_what_expires_while_a_call_waits_to_commit_allows_nothing(remit, agent, upstream, table, reason):
    ((end,),) = await remit.sql(f"UPDATE {table} SET expires_at = now() + interval '0.7 s' RETURNING expires_at")

    async with change_in_progress(remit) as change:
        call = await change.run_into(agent.get(CALL))
        await change.outlast(end)

    assert (await call).json.get("reason") == reason
    assert upstream.seen == []


async def test_no_narrowing_is_acknowledged_while_an_allow_may_still_be_committed(remit):
    for name, narrowing in NARROWINGS.items():
        owner, agent = await owner_and_agent(remit)

        async with write_in_progress(remit) as write:
            request = await write.run_into(narrowing.through_the_api(remit.admin, owner, agent))
            assert not (request.done() and request.result().status == 200), name

        await request
        assert (await agent.get(CALL)).json.get("reason") == narrowing.reason, name


@pytest.mark.parametrize("call", ["GET /crm/export", "DELETE /_remit/sessions/{session}"])
async def test_a_narrowing_that_the_agent_brings_on_itself_waits_too(remit, agent, call):
    method, path = call.format(session=agent.credential["session"]["id"]).split()

    async with write_in_progress(remit) as write:
        request = await write.run_into(agent.request(method, path))
        assert not request.done()

    await request
    assert (await agent.get(CALL)).status == 403


async def test_a_kill_switch_that_cannot_get_the_lock_is_applied_and_says_that_it_is_unconfirmed(remit, agent):
    async with write_in_progress(remit):
        assert (await remit.admin.delete(agent.path)).json.get("reason") == "applied_unconfirmed"
        assert (await agent.get(CALL)).refusal == (401, "agent_revoked")

    assert (await remit.admin.delete(agent.path)).ok()["revoked_at"]


async def test_in_a_real_race_over_two_nodes_no_allow_follows_a_narrowing(remit, start_remit, upstream):
    nodes = [remit, await start_remit()]

    async def call_until_refused(caller):
        while (reply := await caller.get(CALL)).status == 200:
            pass
        return reply.json["reason"]

    async def under_way():
        return len(upstream.seen) >= 12

    for name, narrowing in NARROWINGS.items():
        owner, agent = await owner_and_agent(remit)
        upstream.seen.clear()
        async with asyncio.timeout(30), asyncio.TaskGroup() as race:
            callers = [race.create_task(call_until_refused(agent.through(node))) for node in nodes * 3]
            await eventually(under_way)
            (await narrowing.through_the_api(remit.admin, owner, agent)).ok()

        ((last_allow, narrowed, allows),) = await remit.sql(
            """
            SELECT max(seq), (SELECT max(seq) FROM trail WHERE kind = 'event'), count(*)
            FROM trail WHERE verdict = 'allow' AND agent_id = $1
            """,
            agent.id,
        )
        assert last_allow < narrowed, name
        assert len(upstream.seen) <= allows, name
        assert {caller.result() for caller in callers} == {narrowing.reason}, name
