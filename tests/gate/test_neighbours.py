"""A crowd of one organization's calls makes way for a quiet organization's, and otherwise runs at full pace."""

from uuid import uuid4

from gateway.gate import lane, neighbours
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


async def test_calls_that_make_way_are_judged_and_recorded_as_any_others(remit, agent, upstream, monkeypatch):
    ways_made = []

    async def noting():
        ways_made.append(await neighbours.make_way())

    monkeypatch.setattr(lane, "make_way", noting)
    undelegated = await remit.admin.agent(delegation=[])
    (await undelegated.get("/_remit/whoami")).ok()
    (await (await (await remit.found("other")).agent(tools=[])).get("/_remit/whoami")).ok()

    replies = await together(agent, (caller.get("/crm/contacts/7") for caller in [agent, undelegated] * 40))

    assert ways_made
    assert [reply.refusal for reply in replies] == [(200, None), (403, "not_delegated")] * 40
    assert len(upstream.seen) == 40
    assert len(await remit.sql("SELECT FROM trail WHERE kind = 'decision'")) == 80
