"""P2: past a rate, a stopped credential's refusals are recorded as counts."""

import asyncio
import csv
import io
import logging
from collections import Counter
from datetime import timedelta

from gateway.gate import repeats
from tests.support.clients import eventually
from tests.support.forms import text_of, visiting
from tests.support.interleaving import change_in_progress
from tests.support.prometheus import measured
from tests.support.seals import Audit, records_in
from tests.support.stack import CRM, Stack

QUARANTINED = (403, "agent_quarantined")


async def calls(agent, count):
    return [await agent.get("/crm/contacts") for _ in range(count)]


async def revoked(admin, agent):
    dead = await admin.mint(agent)
    (await admin.delete(f"{agent.path}/credentials/{dead.credential['id']}")).ok()
    return dead


async def counted(remit):
    query = "SELECT coalesce(sum((detail ->> 'calls')::int), 0) FROM trail WHERE kind = 'repeats'"
    return (await remit.sql(query))[0][0]


async def until_counted(remit, total):
    async def is_written():
        return await counted(remit) == total

    await eventually(is_written)


async def test_past_sixty_a_minute_refusals_are_counted_and_shown_with_their_decision(
    remit, agent, monkeypatch, caplog, tmp_path
):
    monkeypatch.setattr(repeats, "COUNT_SECONDS", 0.1)
    caplog.set_level(logging.INFO, "remit")
    before = await measured(remit, "remit_decisions_total", reason="agent_quarantined")
    (await remit.admin.post(f"{agent.path}/quarantine", {"note": "Odd."})).ok()

    replies = await calls(agent, 70)
    await until_counted(remit, 10)
    replies += await asyncio.gather(*(agent.get("/crm/contacts") for _ in range(30)))
    await until_counted(remit, 40)

    last = replies[59]
    assert len({reply.decision_id for reply in replies}) == 60
    assert {(reply.status, reply.decision_id, reply.body) for reply in replies[60:]} == {
        (403, last.decision_id, last.body)
    }
    listed = (await remit.admin.get(f"/decisions?agent={agent.key}&verdict=deny&limit=100")).ok()["items"]
    assert [bool(decision["repeats"]) for decision in listed] == [True] + [False] * 59
    shown = (await remit.admin.decision(last))["repeats"]
    assert (shown["credentials"], shown["sources"]) == ({agent.credential["prefix"]: 40}, {"127.0.0.1": 40})
    assert await measured(remit, "remit_decisions_total", reason="agent_quarantined") - before == 100
    assert caplog.messages.count("refusal") == 60
    assert sum(line.fields["calls"] for line in caplog.records if line.message == "refusal_repeated") == 40

    visitor, audit = await visiting(remit, remit.admin), Audit(remit, tmp_path)
    assert "40 more of this agent" in text_of(await visitor.get(f"/trail/{last.decision_id}"))
    assert "and 40 more like it" in text_of(await visitor.get("/trail"))
    assert "40 more of the agent's calls" in (await audit.run("explain", last.decision_id)).stdout
    exported = [record["detail"] for record in records_in(await audit.export()) if record["kind"] == "repeats"]
    assert {count["decision_id"] for count in exported} == {last.decision_id}
    table = csv.DictReader(io.StringIO((await audit.run("export", "--format", "csv")).stdout))
    assert sum(int(row["calls"]) for row in table if (row["agent"], row["verdict"]) == (agent.key, "deny")) == 100
    assert await audit.places() == []

    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()
    assert (await agent.get("/crm/contacts")).status == 200


async def test_many_dead_credentials_are_bounded_too_and_a_shutdown_writes_the_counts(
    tmp_path, database_url, upstream, monkeypatch
):
    for name, value in (("IN_FULL_A_MINUTE", 2), ("MORE_CREDENTIALS", 2), ("COUNT_SECONDS", 3600)):
        monkeypatch.setattr(repeats, name, value)
    async with Stack.started(tmp_path, database_url, CRM, upstream.url) as remit:
        agent = await remit.admin.agent()
        dead = [await revoked(remit.admin, agent) for _ in range(6)]
        replies = [reply for each in dead for reply in await calls(each, 3)]

        assert list(Counter(reply.decision_id for reply in replies).values()) == [1, 2, 3, 12]
        # Nothing else of this agent's is held back: a live credential's refusals, a quarantine, or a new reason.
        others = [await agent.get(path) for path in ("/crm/debug/x", "/crm/debug/x", "/crm/export", "/crm/contacts")]
        decided = [(await remit.admin.decision(reply))["reason"] for reply in others]
        assert decided == ["route_refused", "route_refused", "tool_undeclared", "agent_quarantined"]
        assert len({reply.decision_id for reply in others}) == 4
        assert await counted(remit) == 0

    assert await counted(remit) == 14
    named = await remit.sql("SELECT json_object_keys(detail -> 'credentials') FROM trail WHERE kind = 'repeats'")
    assert {prefix for (prefix,) in named} == {each.credential["prefix"] for each in dead}


async def test_each_minute_begins_with_full_records(remit, agent, monkeypatch):
    monkeypatch.setattr(repeats, "IN_FULL_A_MINUTE", 1)
    dead = await revoked(remit.admin, agent)
    first, second = await calls(dead, 2)
    monkeypatch.setattr(repeats, "_MINUTE", timedelta(0))

    assert first.decision_id == second.decision_id != (await dead.get("/crm/contacts")).decision_id


async def test_no_call_repeats_a_decision_that_was_never_committed(remit, agent, monkeypatch):
    monkeypatch.setattr(repeats, "IN_FULL_A_MINUTE", 1)
    monkeypatch.setattr(repeats, "COUNT_SECONDS", 0.1)
    (await remit.admin.post(f"{agent.path}/quarantine", {"note": "Odd."})).ok()

    async with change_in_progress(remit) as change:
        burst = await change.run_into(asyncio.gather(*(agent.get("/crm/contacts") for _ in range(20))))
        await change.connection.execute("UPDATE workloads SET display_name = 'Renamed'")

    replies = await burst
    recorded = {row[0] for row in await remit.sql("SELECT id::text FROM trail WHERE kind = 'decision'")}
    assert {reply.refusal for reply in replies} == {QUARANTINED}
    assert {reply.decision_id for reply in replies} == recorded
    assert len(recorded) <= 2  # one for each batch that was under way
    await until_counted(remit, 20 - len(recorded))
