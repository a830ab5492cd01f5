"""From real calls to signals in the API, the metrics and a webhook."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile
from gateway.store import organizations
from gateway.store.signals import history
from tests.support.clients import eventually
from tests.support.refunds import refund
from tests.support.signals import call, caught_up, kinds_of, plant_activity, plant_signal, signals_of
from tests.support.stack import ADMIN_EMAIL, CRM
from tests.support.webhooks import Receiver, notify


def not_today():
    return f"{datetime.now(UTC) + timedelta(days=3):%a} 00:00-24:00 UTC"


async def shows(remit, series, wanted=True):
    async def look():
        return (series in await remit.metrics()) == wanted

    return await eventually(look)


async def test_the_120th_call_raises_a_signal_that_is_notified_counted_and_reviewed(start_remit):
    async with Receiver.started() as receiver:
        remit = await start_remit(CRM + notify(default=[receiver.webhook(on="signal")]))
        agent = await remit.admin.agent()
        await call(agent, 119)
        assert await signals_of(remit, agent) == []

        last = await call(agent, 1)
        (signal,) = await signals_of(remit, agent)
        event = await receiver.event()

    assert (signal["kind"], signal["summary"]) == ("volume_spike", "Reached 120 calls in one minute.")
    assert signal["evidence"].items() >= {"count": 120, "window_seconds": 60}.items()
    assert signal["evidence"]["decision_ids"] == last
    url = f"{remit.gateway.admin_url}{agent.path}/signals"
    assert event["type"] == "signal.raised"
    assert event["data"] == {"organization": "default", "agent_key": agent.key, "signal": "volume_spike", "url": url}
    assert await shows(
        remit, f'remit_signals_active{{agent="{agent.key}",kind="volume_spike",organization="default"}} 1'
    )

    review = f"{agent.path}/signals/{signal['id']}/review"
    reviewed = (await remit.admin.post(review, {"note": "A backfill."})).ok()
    assert (reviewed["active"], reviewed["reviewed_by"], reviewed["note"]) == (False, ADMIN_EMAIL, "A backfill.")
    assert (await remit.admin.post(review)).refusal == (409, "already_reviewed")
    (recorded,) = (await remit.admin.get(f"/events?agent={agent.key}&limit=1")).ok()["items"]
    assert (recorded["action"], recorded["detail"]["signal"]) == ("signal_reviewed", reviewed)
    assert await shows(remit, f'agent="{agent.key}"', wanted=False)


async def test_a_sweep_a_burst_and_a_new_source_are_found_in_the_trail(start_remit):
    remit = await start_remit(CRM + "trusted_proxies: 127.0.0.1\nsignals: {resource_sweep: 4, irreversible_burst: 2}")
    agent = await remit.admin.agent()

    async def refund_once(charge):
        await remit.admin.approve(await refund(agent, charge))
        assert (await refund(agent, charge)).status == 200

    await call(agent, 3, "/crm/contacts/{}")
    await refund_once("ch_1")
    assert await kinds_of(remit, agent) == []

    await call(agent, 4, "/crm/contacts/{}")
    await refund_once("ch_2")
    await call(agent, 1, headers={"X-Forwarded-For": "2001:db8:7::1"})
    assert [signal["summary"] for signal in await signals_of(remit, agent)] == [
        "Reached 4 different resources in ten minutes through crm_get_contact.",
        "Reached 2 irreversible calls in ten minutes.",
        "Called from a network that it had not used in 30 days: 2001:db8:7::/48.",
    ]


async def test_the_baseline_is_each_agents_own_usual_peak(remit):
    slow, busy, nightly, once_wild, young = agents = [await remit.admin.agent() for _ in range(5)]
    for agent in (slow, nightly, once_wild):
        await plant_activity(remit, agent, 2, "5 days")
    await plant_activity(remit, busy, 30, "5 days")
    await plant_activity(remit, nightly, 30, "123 hours", every="1 day")
    await plant_activity(remit, once_wild, 900, "50 hours", "49 hours")
    await plant_activity(remit, young, 2, "23 hours")

    for agent in agents:
        await call(agent, 30)

    assert [await kinds_of(remit, agent) for agent in agents] == [["baseline_shift"], [], [], ["baseline_shift"], []]


async def test_refusals_and_further_rounds_of_a_call_count_for_nothing(start_remit):
    remit = await start_remit(CRM + "signals: {volume_spike: 2, resource_sweep: 2, irreversible_burst: 1}")
    agent = await remit.admin.agent(delegation=["crm:read", "billing:refund"])
    (allowed,) = await call(agent, 1)
    for number in range(3):
        assert (await agent.patch(f"/crm/contacts/{number}", {})).status == 403
        assert (await refund(agent, f"ch_{number}")).status == 428
        assert (await agent.get("/_remit/whoami")).status == 200
    copy = """
        INSERT INTO trail (organization_id, id, at, agent_id, kind, tool, verdict, reason, detail)
        SELECT organization_id, new_id(), now(), agent_id, kind, tool, verdict, reason,
            jsonb_set(detail::jsonb, $2, $3)::json
        FROM trail WHERE id = $1
    """
    await remit.sql(copy, allowed, ["call", "continues"], json.dumps(allowed))
    await remit.sql(copy, allowed, ["call"], '"a record that cannot be read"')

    assert await signals_of(remit, agent) == []
    assert (await remit.sql("SELECT sum(calls) FROM activity"))[0][0] == 1
    await call(agent, 1)
    assert await kinds_of(remit, agent) == ["volume_spike"]


async def test_a_reload_brings_a_tools_schedule_and_new_thresholds(remit, agent):
    await call(agent, 1)
    await caught_up(remit)
    scheduled = CRM.replace("get_contact:\n", f"get_contact:\n        schedule: {not_today().lower()}\n")

    await remit.reload(scheduled + "signals: {volume_spike: 3}")
    await call(agent, 1)
    assert await kinds_of(remit, agent) == []
    await call(agent, 1, "/crm/contacts/7")

    assert [signal["summary"] for signal in await signals_of(remit, agent)] == [
        "Reached 3 calls in one minute.",
        f"Called crm_get_contact outside the schedule {not_today()}.",
    ]


async def test_a_mistake_in_the_file_is_named(remit):
    remit.write(CRM.replace("export:\n", "export:\n        schedule: Mon 8:00-9:00 Berlin\n") + "signals: {volume: 0}")

    with pytest.raises(InvalidFile, match=r"(?s)export.schedule: expected a time zone.*signals.volume"):
        load(remit.file)


async def test_an_agents_schedule_is_set_freely_and_changed_only_in_presence(remit, agent):
    admin, path, always = remit.admin, f"{agent.path}/schedule", "Mon-Sun 00:00-24:00 UTC"
    registered = await admin.present("POST", "/agents", {"agent_key": "nightly", "schedule": always.lower()})
    assert registered.ok()["schedule"] == always
    assert (await admin.put(path, {"schedule": "weekdays"})).status == 422

    (await admin.put(path, {"schedule": always})).ok()
    await call(agent, 1)
    assert await kinds_of(remit, agent) == []
    for change in (not_today(), None):
        assert (await admin.put(path, {"schedule": change})).refusal == (403, "presence_required")
    (await admin.present("PUT", path, {"schedule": not_today()})).ok()
    await call(agent, 1)

    assert await kinds_of(remit, agent) == ["off_schedule"]
    (event,) = (await admin.get(f"/events?agent={agent.key}&limit=1")).ok()["items"]
    assert (event["action"], event["detail"]["former_schedule"]) == ("schedule_set", always)
    assert (await admin.present("PUT", path, {"schedule": None})).ok()["schedule"] is None


async def test_a_signal_lapses_after_a_day_and_is_reviewed_only_through_its_own_agent(remit, agent):
    signal, member = await plant_signal(remit, agent), await remit.admin.add_person()
    theirs = await member.agent()
    assert (await member.post(f"{theirs.path}/signals/{signal}/review")).status == 404
    assert len((await remit.admin.get(f"{agent.path}/signals?active=true")).ok()["items"]) == 1
    assert await shows(remit, f'agent="{agent.key}"')

    await remit.sql("UPDATE signals SET last_seen_at = now() - interval '24 hours'")

    assert (await remit.admin.get(f"{agent.path}/signals?active=true")).ok()["items"] == []
    assert await shows(remit, f'agent="{agent.key}"', wanted=False)


async def test_the_purge_keeps_30_days_and_an_agents_last_network(remit, agent):
    await plant_activity(remit, agent, 1, "31 days", "29 days", every="2 days")
    await remit.sql("""
        INSERT INTO networks SELECT organization_id, id, days::text, now() - days * interval '1 day'
        FROM workloads, unnest(ARRAY[40, 50]) days
    """)

    (organization,) = await organizations.everyone(remit.gateway.database)
    async with remit.gateway.database.transaction(organization.id) as tx:
        assert not await history.purge(tx)

    assert [row[0] for row in await remit.sql("SELECT extract(day FROM now() - bucket) FROM activity")] == [29]
    assert [row[0] for row in await remit.sql("SELECT network FROM networks")] == ["40"]
    await call(agent, 1)
    assert await kinds_of(remit, agent) == ["new_source"]
