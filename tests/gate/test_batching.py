"""Calls that arrive together share a commit, and are still judged one by one."""

import asyncio

from gateway.gate.batching import Batcher
from tests.support.interleaving import change_in_progress, commits_of, together

CONTACT = "/crm/contacts/7"


async def test_calls_that_arrive_together_share_a_commit(remit, agent):
    replies = await together(agent, (agent.get(CONTACT) for _ in range(30)))

    assert {reply.status for reply in replies} == {200}
    assert len({reply.decision_id for reply in replies}) == 30
    assert await commits_of(remit, replies) <= 3


async def test_a_lone_item_is_taken_up_on_the_next_turn_of_the_loop():
    batches = []

    async def work(batch):
        batches.append(batch)

    Batcher(work, width=1).add("alone")
    await asyncio.sleep(0)

    assert batches == [["alone"]]


async def test_each_call_of_a_batch_gets_its_own_verdict(remit, agent):
    undelegated = await remit.admin.agent(delegation=[])
    (await undelegated.get("/_remit/whoami")).ok()

    replies = await together(agent, (caller.get(CONTACT) for caller in [agent, undelegated] * 5))

    assert [reply.refusal for reply in replies] == [(200, None), (403, "not_delegated")] * 5


async def test_a_quarantine_stops_the_calls_behind_it_in_its_batch(remit, agent):
    paths = [CONTACT] * 5 + ["/crm/export"] * 2 + [CONTACT] * 5

    await together(agent, map(agent.get, paths))

    reasons = [row[0] for row in await remit.sql("SELECT reason FROM trail WHERE kind = 'decision' ORDER BY seq")]
    before = reasons.index("tool_undeclared")
    assert reasons == ["allowed"] * before + ["tool_undeclared"] + ["agent_quarantined"] * (len(paths) - before - 1)


async def test_a_change_to_one_agent_leaves_its_neighbours_in_the_batch_alone(remit, agent):
    suspended = await remit.admin.agent()
    (await suspended.get("/_remit/whoami")).ok()

    async with change_in_progress(remit) as change:
        calls = await change.run_into(together(agent, (caller.get(CONTACT) for caller in [agent, suspended] * 3)))
        await change.connection.execute("UPDATE workloads SET status = 'suspended' WHERE id = $1", suspended.id)

    assert [reply.refusal for reply in await calls] == [(200, None), (403, "agent_suspended")] * 3
    assert len(await remit.sql("SELECT FROM trail WHERE kind = 'decision'")) == 6


async def test_a_stalled_organization_holds_up_no_other(remit, agent):
    their_agent = await (await remit.found("other")).agent(tools=[])

    async with change_in_progress(remit) as change:
        stalled = await change.run_into(together(agent, (agent.get(CONTACT) for _ in range(30))))
        assert (await their_agent.get(CONTACT)).refusal == (404, "unknown_upstream")
        assert not stalled.done()

    assert {reply.status for reply in await stalled} == {200}
