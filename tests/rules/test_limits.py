"""Limits are sliding windows of allowed calls, exact across nodes."""

import asyncio
from collections import Counter

import pytest

from gateway.gate.lane import MAX_TRIES
from gateway.store import gate as store
from tests.support.rules import ALLOWED, BY_RULE, LIMITED, pay, paying, rule


async def statuses(agent, count):
    return [(await pay(agent)).status for _ in range(count)]


async def test_the_window_slides(start):
    remit, agent = await start(paying("limit: 3/hour"))

    async def let_pass(minutes):
        await remit.sql("UPDATE uses SET at = at - $1 * interval '1 minute'", minutes)

    assert await statuses(agent, 1) == [200]
    await let_pass(40)
    assert await statuses(agent, 3) == [200, 200, 429]
    await let_pass(21)
    assert await statuses(agent, 2) == [200, 429]
    await let_pass(40)
    assert await statuses(agent, 3) == [200, 200, 429]


async def test_only_allows_count_and_a_limit_spends_no_approval(start):
    rules = rule("args.amount > 900"), rule("args.amount > 100", "step_up")
    remit, agent = await start(paying("limit: 2/hour", "rules:", *rules))
    await remit.admin.approve(await pay(agent, amount=500))

    refusals = [(await pay(agent, amount=amount)).refusal for amount in (999, 999, 1, 1, 1, 500)]
    await remit.sql("UPDATE uses SET at = at - interval '1 hour'")

    assert refusals == [BY_RULE, BY_RULE, ALLOWED, ALLOWED, LIMITED, LIMITED]
    assert (await pay(agent, amount=500)).refusal == ALLOWED


async def test_a_new_session_starts_its_own_count_but_not_the_agents(start):
    remit, agent = await start(paying("limit: [2/session, 3/day]"))

    assert await statuses(agent, 3) == [200, 200, 429]
    assert await statuses(await remit.admin.mint(agent), 2) == [200, 429]
    assert await statuses(await remit.admin.agent(["crm_pay"]), 1) == [200]


@pytest.mark.parametrize("per", ["hour", "session"])
async def test_racing_calls_on_two_nodes_get_exactly_the_limit(start, start_remit, upstream, per):
    remit, agent = await start(catalogue := paying(f"limit: 37/{per}"))
    nodes = [remit, await start_remit(catalogue)]
    callers = [agent, await (remit.admin.mint(agent) if per == "session" else remit.admin.agent(["crm_pay"]))]

    async def race(caller):
        runs = await asyncio.gather(*(statuses(caller.through(node), 4) for node in nodes * 12))
        return Counter(status for run in runs for status in run)

    assert await asyncio.gather(*map(race, callers)) == [{200: 37, 429: 59}] * 2
    assert len(upstream.seen) == 74


async def test_a_batch_that_keeps_losing_to_another_node_is_still_answered(start, start_remit, monkeypatch):
    most = 3 * MAX_TRIES
    remit, agent = await start(catalogue := paying(f"limit: {most}/hour"))
    rival, write, won = agent.through(await start_remit(catalogue)), store.write, []

    async def after_the_rival(connection, organization, *batch):
        if len(batch) == 5 and any(use.calls > 1 for use in batch[4]):
            won.append((await pay(rival)).status)
        return await write(connection, organization, *batch)

    monkeypatch.setattr(store, "write", after_the_rival)
    async with remit.as_owner() as owner, owner.transaction():
        await owner.execute("LOCK uses")  # so that the calls gather in one batch
        calls = asyncio.gather(*(pay(agent) for _ in range(4 * most)))
        await asyncio.sleep(0.3)
    answered = Counter([*(reply.status for reply in await calls), *won])

    assert won
    assert (answered[200], answered.keys()) == (most, {200, 429})
