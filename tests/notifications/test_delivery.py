"""Receivers that fail, stall and recover; several gateways; restarts."""

import asyncio
from datetime import timedelta

import pytest

from gateway.jobs import notifier, sending
from gateway.store import outbox
from tests.notifications.outbox import ask, counted, fall_due, logged, postponed, settled
from tests.support.clients import eventually
from tests.support.stack import CRM, Stack
from tests.support.webhooks import notify


async def test_only_the_destination_that_failed_is_tried_again_and_under_the_same_id(start_remit, hook, other):
    remit = await start_remit(CRM + notify(default=[hook.webhook(), other.webhook()]))
    before = [await counted(remit, "approval", outcome) for outcome in ("failed", "sent")]
    hook.status = 503

    await ask(await remit.admin.agent())
    await postponed(remit)
    await fall_due(remit)
    await postponed(remit, attempts=2)
    hook.status = 204
    await fall_due(remit)

    assert await settled(remit) == ["sent", "sent"]
    assert (len(hook.received), len(other.received)) == (3, 1)
    assert len({(one.id, one.body) for one in hook.received}) == 1
    assert (await hook.event(3))["type"] == "approval.requested"
    assert [await counted(remit, "approval", outcome) - 2 for outcome in ("failed", "sent")] == before


async def test_an_apprise_service_is_tried_again_too(start_remit, hook):
    remit = await start_remit(CRM + notify(default=[hook.apprise()]))
    hook.status = 500
    await ask(await remit.admin.agent())
    await postponed(remit)

    hook.status = 200
    await fall_due(remit)

    assert (await settled(remit), len(hook.received)) == (["sent"], 2)


@pytest.mark.parametrize(
    ("attempts", "asked_for", "seconds"),
    [(1, 0, 5), (2, 0, 10), (5, 1, 80), (2000, 0, 600), (1, 90, 90), (1, 1e99, 600)],
)
def test_pauses_double_up_to_ten_minutes(attempts, asked_for, seconds):
    assert seconds <= notifier.pause_after(attempts, asked_for).total_seconds() <= seconds * 1.2


async def test_a_receiver_may_ask_for_a_longer_pause_or_for_no_more_attempts(start_remit, hook, other):
    remit = await start_remit(CRM + notify(default=[hook.webhook(), other.webhook()]))
    hook.status, hook.headers, other.status = 429, {"Retry-After": "300"}, 410

    await ask(await remit.admin.agent())

    await eventually(lambda: remit.sql("SELECT FROM outbox WHERE due_at > created_at + interval '300 s'"))
    await eventually(lambda: remit.sql("SELECT FROM outbox WHERE outcome = 'abandoned'"))
    assert (len(hook.received), len(other.received)) == (1, 1)


async def test_redirects_are_not_followed(start_remit, hook, other):
    remit = await start_remit(CRM + notify(default=[hook.webhook(), hook.apprise()]))
    hook.status, hook.headers = 307, {"Location": other.url}

    await ask(await remit.admin.agent())
    await postponed(remit, count=2)

    assert other.received == []


async def test_stalled_destinations_hold_up_no_call_no_other_destination_and_no_transaction(start_remit, receivers):
    stalled, hook, chat, _ = receivers
    stalled.answering.clear()
    patient = {"apprise": stalled.apprise()["apprise"] + "?rto=20"}
    remit = await start_remit(CRM + notify(default=[stalled.webhook(), patient, hook.webhook(), chat.apprise()]))
    agent = await remit.admin.agent()

    await ask(agent, "ch_1")
    await stalled.got(2)
    await ask(agent, "ch_2")
    await hook.got(2)
    await chat.got(2)

    async with remit.as_owner() as owner:
        await owner.execute("BEGIN; SET LOCAL lock_timeout = '2s'; LOCK outbox; COMMIT")
    assert len(stalled.received) == 2
    stalled.answering.set()
    assert await settled(remit) == ["sent"] * 8


async def test_an_attempt_that_gets_no_answer_fails(start_remit, hook, monkeypatch, caplog):
    monkeypatch.setattr(sending, "TIMEOUT_SECONDS", 0.1)
    hook.answering.clear()
    remit = await start_remit(CRM + notify(default=[hook.webhook()]))

    await ask(await remit.admin.agent())
    await postponed(remit)

    assert logged(caplog, "notification_failed")[0]["why"] == "no answer in 0.1 seconds"


async def test_a_request_that_no_longer_waits_is_dropped(start_remit, hook):
    remit = await start_remit(CRM + notify(default=[hook.webhook()]))
    agent = await remit.admin.agent()
    hook.status = 500
    denied, expired, waiting = [await ask(agent, charge) for charge in "abc"]
    await postponed(remit, count=3)

    (await remit.admin.post(f"/approvals/{denied}/deny", {})).ok()
    await remit.sql("UPDATE approvals SET expires_at = now() WHERE id = $1", expired)
    hook.status, hook.received = 200, []
    await fall_due(remit)

    assert await settled(remit) == ["dropped", "dropped", "sent"]
    assert [one.json["data"]["approval_id"] for one in hook.received] == [waiting]


async def test_after_a_day_it_is_given_up_and_logged_and_after_a_week_purged(start_remit, hook, other, caplog):
    remit = await start_remit(CRM + notify(default=[hook.webhook(), other.webhook()]))
    hook.status = other.status = 500
    await (await remit.admin.agent()).get("/crm/export")
    await postponed(remit, count=2)
    await remit.reload(CRM + notify(default=[hook.webhook()]))

    await remit.sql("UPDATE outbox SET created_at = created_at - interval '24 hours'")
    await fall_due(remit)

    assert await settled(remit) == ["abandoned", "abandoned"]
    places = {line["destination"].partition(":")[0] for line in logged(caplog, "notification_abandoned")}
    assert places == {str(remit.file), "no longer in the file"}
    for age, left in ((timedelta(days=6), 3), (timedelta(days=8), 0)):
        await remit.sql("UPDATE outbox SET created_at = now() - $1::interval", age)
        await outbox.purge(remit.gateway.database)
        assert len(await remit.sql("SELECT FROM outbox")) == left


async def test_two_gateways_send_each_notification_once(start_remit, hook, other):
    remit = await start_remit(CRM + notify(default=[hook.webhook(), other.webhook()]))
    second = await start_remit(CRM + notify(default=[other.webhook(), hook.webhook()]))
    agent = await remit.admin.agent()
    hook.answering.clear()

    asked = [await ask(caller, f"ch_{n}") for n, caller in enumerate([agent, agent.through(second)] * 8)]
    await hook.got(2)  # one from each gateway
    hook.answering.set()

    assert await settled(remit) == ["sent"] * 32
    for receiver in (hook, other):
        assert sorted(one.json["data"]["approval_id"] for one in receiver.received) == sorted(asked)


async def test_a_gateway_that_outlasts_its_lease_does_not_undo_its_successors_work(start_remit, hook, caplog):
    remit = await start_remit(CRM + notify(default=[hook.webhook()]))
    first_answer = hook.answering
    first_answer.clear()
    await ask(await remit.admin.agent())
    await hook.got()

    hook.answering = asyncio.Event()
    hook.answering.set()
    await start_remit(CRM + notify(default=[hook.webhook()]))
    await fall_due(remit)
    assert await settled(remit) == ["sent"]
    hook.status = 410
    first_answer.set()

    async def first_is_done():
        return logged(caplog, "notification_abandoned") and not remit.gateway.notifier._senders

    await eventually(first_is_done)
    assert await settled(remit) == ["sent"]
    assert hook.received[0].id == hook.received[1].id


async def test_what_was_unsent_at_a_stop_is_sent_after_the_next_start(tmp_path, database_url, upstream, hook):
    def gateway(catalogue):
        return Stack.started(tmp_path, database_url, catalogue, upstream.url)

    hook.status = 500
    async with gateway(CRM + notify(default=[hook.webhook()])) as remit:
        agent = await remit.admin.agent()
        failed = await ask(agent, "ch_1")
        await postponed(remit)
        await remit.reload(CRM)
        untried = await ask(agent, "ch_2")

    hook.status, hook.received = 200, []
    await fall_due(remit)
    async with gateway(CRM + notify(default=[hook.webhook()])) as remit:
        assert await settled(remit) == ["sent", "sent"]
    assert {one.verified(hook.secret)["data"]["approval_id"] for one in hook.received} == {failed, untried}
