"""Waiting for the signals' job, and putting in place what it would have found earlier."""

import json
from datetime import timedelta

import pytest

from gateway.jobs.signals import reader, watcher
from tests.support.clients import eventually

_UNREAD = """
    SELECT FROM trail t WHERE kind = 'decision'
    AND seq > coalesce((SELECT seq FROM signal_cursors WHERE organization_id = t.organization_id), 0) LIMIT 1
"""


@pytest.fixture(autouse=True)
def quick_cycle(monkeypatch):
    monkeypatch.setattr(watcher, "CYCLE_SECONDS", 0.05)
    monkeypatch.setattr(reader, "LEASE", timedelta(seconds=1))


async def caught_up(remit):
    async def look():
        return not await remit.sql(_UNREAD)

    await eventually(look)


async def signals_of(remit, agent, person=None):
    """Oldest first, once every call so far has been looked at."""
    await caught_up(remit)
    return (await (person or remit.admin).get(f"{agent.path}/signals")).ok()["items"][::-1]


async def kinds_of(remit, agent):
    return [signal["kind"] for signal in await signals_of(remit, agent)]


async def call(agent, times, path="/crm/contacts", **options):
    replies = [await agent.get(path.format(number), **options) for number in range(times)]
    assert {reply.status for reply in replies} == {200}
    return [reply.decision_id for reply in replies]


async def plant_signal(remit, agent):
    query = """
        INSERT INTO signals (organization_id, agent_id, kind, subject, at, last_seen_at, evidence)
        SELECT organization_id, id, 'volume_spike', '', now(), now(), $2 FROM workloads WHERE id = $1 RETURNING id
    """
    evidence = {"count": 120, "decision_ids": [], "threshold": 120, "window_seconds": 60}
    return str((await remit.sql(query, agent.id, json.dumps(evidence)))[0]["id"])


async def plant_activity(remit, agent, calls, since, until="10 minutes", every="10 minutes"):
    """So many calls in each of these buckets, counted back from the present one."""
    query = """
        INSERT INTO activity
        SELECT organization_id, id, bucket, $2 FROM workloads, date_bin('10 minutes', now(), 'epoch') present,
            generate_series(present - $3::text::interval, present - $4::text::interval, $5::text::interval) bucket
        WHERE id = $1 ON CONFLICT (agent_id, bucket, organization_id) DO UPDATE SET calls = $2
    """
    await remit.sql(query, agent.id, calls, since, until, every)
