"""Each call counts once, across gateways, restarts and failures."""

import asyncio
import re
from datetime import timedelta

from gateway.jobs.signals import episodes, reader
from tests.support.clients import eventually
from tests.support.signals import call, caught_up, kinds_of, signals_of
from tests.support.stack import CRM, Stack

LOW = CRM + "signals: {volume_spike: 10}"
TOTALS = """
    SELECT (SELECT sum(calls) FROM activity), (SELECT count(*) FROM signals),
           (SELECT count(*) FROM outbox WHERE kind = 'signal')
"""


async def totals(remit):
    """Calls counted, signals and notifications."""
    await caught_up(remit)
    return tuple((await remit.sql(TOTALS))[0])


async def test_two_gateways_count_together_and_fire_once(start_remit, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK", 3)
    # With no lease to speak of, each keeps taking over from the other in the middle of its work.
    monkeypatch.setattr(reader, "LEASE", timedelta(0))
    first, second = await start_remit(LOW), await start_remit(LOW)
    agent = await first.admin.agent()

    await asyncio.gather(call(agent, 5), call(agent.through(second), 4))
    assert await totals(first) == (9, 0, 0)
    await asyncio.gather(call(agent, 4), call(agent.through(second), 4))
    assert await totals(first) == (17, 1, 1)


async def test_a_restart_neither_forgets_a_window_nor_fires_again(database_url, upstream, tmp_path):
    def started():
        return Stack.started(tmp_path, database_url, LOW, upstream.url)

    async with started() as remit:
        agent = await remit.admin.agent()
        await call(agent, 9)
        assert await totals(remit) == (9, 0, 0)
    async with started() as remit:
        await call(agent.through(remit), 1)
        assert await totals(remit) == (10, 1, 1)
    async with started() as remit:
        await call(agent.through(remit), 2)
        assert await totals(remit) == (12, 1, 1)
        assert (await remit.sql("SELECT evidence ->> 'count' FROM signals"))[0][0] == "12"


async def test_a_failed_write_shows_as_lag_and_is_made_good(start_remit):
    remit = await start_remit(LOW)
    agent = await remit.admin.agent()
    await remit.sql("ALTER TABLE activity ADD CONSTRAINT broken CHECK (false)")

    async def lag():
        return float(re.search(r"^remit_signals_lag_seconds (.+)", await remit.metrics(), re.MULTILINE)[1])

    async def is_late():
        return await lag() > 0.5

    async def is_on_time():
        return await lag() == 0

    await call(agent, 9)
    await eventually(is_late)
    await remit.sql("ALTER TABLE activity DROP CONSTRAINT broken")

    assert await totals(remit) == (9, 0, 0)
    await eventually(is_on_time)
    await call(agent, 1)
    assert await kinds_of(remit, agent) == ["volume_spike"]


async def test_the_end_of_a_burst_is_written_though_no_call_follows(start_remit, monkeypatch):
    monkeypatch.setattr(episodes, "_BETWEEN_WRITES", timedelta(seconds=0.5))
    remit = await start_remit(LOW)
    agent = await remit.admin.agent()
    await call(agent, 10)
    await caught_up(remit)
    later = await call(agent, 5)

    async def look():
        return [signal for signal in await signals_of(remit, agent) if signal["evidence"]["count"] == 15]

    (signal,) = await eventually(look)
    assert signal["evidence"]["decision_ids"][1:] == later[1:]


async def test_each_organization_is_followed_apart(remit, agent):
    neighbour = await remit.found("other")
    await remit.reload(CRM + LOW.replace("upstreams:\n  crm:", "  theirs:").replace("default", "other"))
    theirs = await neighbour.agent(["theirs_list_contacts"], ["theirs:read"], agent.key)

    await call(agent, 9)
    await call(theirs, 10, "/theirs/contacts")

    assert await signals_of(remit, agent) == []
    assert len(await signals_of(remit, theirs, neighbour)) == 1
