"""A crowd of one organization's calls makes way for a quiet organization's, and otherwise runs at full pace."""

import asyncio
import time
from uuid import uuid4

import pytest

from gateway.gate import batching, lane, neighbours
from gateway.gate.neighbours import CROWD, Neighbours
from tests.support.interleaving import together


def test_a_crowd_makes_way_only_while_another_organization_is_there_and_quiet(monkeypatch):
    ours, theirs, worker = uuid4(), uuid4(), Neighbours()
    assert not worker.must_make_way(ours, 1)
    assert not worker.must_make_way(ours, CROWD)

    assert not worker.must_make_way(theirs, 1)
    assert worker.must_make_way(ours, CROWD)
    assert not worker.must_make_way(ours, CROWD - 1)

    assert not worker.must_make_way(theirs, CROWD)
    assert not worker.must_make_way(theirs, 1)
    assert not worker.must_make_way(ours, CROWD)

    assert not worker.must_make_way(uuid4(), 1)
    monkeypatch.setattr(neighbours, "_PRESENT_SECONDS", 0)
    assert not worker.must_make_way(ours, CROWD)


@pytest.fixture
async def answered_in(remit, agent, monkeypatch):
    """Beside a quiet organization: makes calls together, and gives their replies and the turns that answered any."""
    (await agent.get("/_remit/whoami")).ok()
    (await (await (await remit.found("other")).agent(tools=[])).get("/_remit/whoami")).ok()

    async def make(requests, seconds_a_turn):
        turn, turns = 0, set()

        async def work_beside():
            nonlocal turn
            while True:
                turn, until = turn + 1, time.thread_time() + seconds_a_turn
                while time.thread_time() < until:
                    pass
                await asyncio.sleep(0)

        def noting(future, ruling):
            if ruling.is_recorded:
                turns.add(turn)
            batching.answer(future, ruling)

        monkeypatch.setattr(lane, "answer", noting)
        working = asyncio.create_task(work_beside())
        try:
            return await together(agent, requests), turns
        finally:
            working.cancel()

    return make


async def test_calls_that_make_way_are_judged_and_recorded_as_any_others(
    remit, agent, upstream, answered_in, monkeypatch
):
    monkeypatch.setattr(neighbours, "_MOST_SECONDS_A_CALL", 60)
    undelegated = await remit.admin.agent(delegation=[])
    (await undelegated.get("/_remit/whoami")).ok()

    replies, turns = await answered_in((caller.get("/crm/contacts/7") for caller in [agent, undelegated] * 40), 0)

    assert len(turns) > 30
    assert [reply.refusal for reply in replies] == [(200, None), (403, "not_delegated")] * 40
    assert len(upstream.seen) == 40
    assert len(await remit.sql("SELECT FROM trail WHERE kind = 'decision'")) == 80


async def test_a_crowd_does_not_wait_out_turns_that_other_work_makes_long(agent, answered_in):
    replies, turns = await answered_in((agent.get("/crm/contacts/7") for _ in range(80)), 0.01)

    assert [reply.status for reply in replies] == [200] * 80
    assert len(turns) < 30
