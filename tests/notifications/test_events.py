"""What is announced, to whom, and in what words."""

import io
import logging
from datetime import datetime

import asyncpg
import pytest
from standardwebhooks import WebhookVerificationError

from tests.notifications.outbox import ask, logged, postponed, settled
from tests.support.clients import Client
from tests.support.stack import CRM
from tests.support.webhooks import new_secret, notify

SITE = "https://remit.example.com"


@pytest.fixture
def log(caplog):
    """All that reaches the root logger, where the gateway's own handler is, at any level."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    handler.format = lambda record: str(vars(record))
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


async def test_a_request_is_announced_once_with_a_link_and_none_of_the_agents_words(start_remit, hook, other):
    remit = await start_remit(
        f"{CRM}public_url: {{admin: {SITE}}}\n" + notify(default=[hook.webhook(), other.apprise()])
    )
    agent = await remit.admin.agent(key="support-bot", purpose="chosen purpose")

    approval = await ask(agent, "chosen charge")
    assert await ask(agent, "chosen charge") == approval

    assert await settled(remit) == ["sent", "sent"]
    event, link = await hook.event(), f"{SITE}/approvals/{approval}"
    assert datetime.fromisoformat(event.pop("timestamp")).tzinfo
    names = {"organization": "default", "agent_key": "support-bot", "tool": "crm_refund"}
    assert event == {"type": "approval.requested", "data": {**names, "approval_id": approval, "url": link}}
    (chat,) = other.received
    assert chat.json["title"] == "support-bot needs an approval"
    assert chat.json["message"].endswith(link)
    assert b"chosen" not in chat.body


async def test_following_the_link_approves_nothing(start_remit, hook):
    remit = await start_remit(CRM + notify(default=[hook.webhook()]))
    approval = await ask(await remit.admin.agent())

    reply = await Client(remit.http, remit.admin_url, None).get(
        (await hook.event())["data"]["url"].removeprefix(remit.gateway.admin_url)
    )

    assert reply.status in (302, 303)
    assert (await remit.admin.get(f"/approvals/{approval}")).ok()["status"] == "pending"


async def test_a_quarantine_is_announced_once_whether_the_gate_or_a_person_imposes_it(start_remit, hook):
    remit = await start_remit(f"{CRM}public_url: {{admin: {SITE}}}\n" + notify(default=[hook.webhook()]))
    agent = await remit.admin.agent(key="support-bot")

    await agent.get("/crm/chosen-path")
    await agent.get("/crm/export")
    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()
    (await remit.admin.post(f"{agent.path}/quarantine", {"note": "chosen note"})).ok()

    assert await settled(remit) == ["sent", "sent"]
    data = {"organization": "default", "agent_key": "support-bot", "url": f"{SITE}/agents/support-bot"}
    for event in (await hook.event(1), await hook.event(2)):
        assert (event["type"], event["data"]) == ("agent.quarantined", data)
    assert hook.received[0].id != hook.received[1].id


async def test_an_approval_issued_ahead_is_not_announced(remit, agent):
    (await remit.admin.present("POST", f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_1"})).ok()

    assert await remit.sql("SELECT FROM outbox") == []


async def test_an_approval_issued_ahead_is_announced_if_it_waits_for_a_second_approver(start_remit, hook):
    for_two = CRM.replace("record: [amount]", "approvers: 2")
    remit = await start_remit(for_two + notify(default=[hook.webhook()]))
    agent = await remit.admin.agent()

    issued = await remit.admin.present("POST", f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_1"})

    assert (await hook.event())["data"]["approval_id"] == issued.ok()["id"]


async def test_a_destination_hears_only_its_own_organization_and_the_kinds_it_asks_for(start_remit, receivers):
    approvals, quarantines, theirs, _ = receivers
    ours = [approvals.webhook(on="approval"), quarantines.webhook(on=["quarantine"])]
    remit = await start_remit(CRM + notify(default=ours, other=[theirs.webhook()]))
    neighbour = await remit.found("other")
    their_agent = await neighbour.agent(tools=[], key="their-bot")

    await ask(await remit.admin.agent(key="asker"))
    await (await remit.admin.agent(key="strayer")).get("/crm/export")
    (await neighbour.post(f"{their_agent.path}/quarantine", {"note": "x"})).ok()

    await settled(remit)
    heard = [[one.json["data"]["agent_key"] for one in receiver.received] for receiver in receivers[:3]]
    assert heard == [["asker"], ["strayer"], ["their-bot"]]


async def test_while_a_secret_is_being_changed_both_verify_and_no_other_does(start_remit, hook):
    newer = new_secret()
    remit = await start_remit(CRM + notify(default=[hook.webhook(secret=[newer, hook.secret])]))
    await ask(await remit.admin.agent())

    received = await hook.got()

    assert received.verified(newer) == received.verified(hook.secret) == received.json
    with pytest.raises(WebhookVerificationError):
        received.verified(new_secret())


async def test_a_reload_changes_the_destinations_and_a_bad_file_does_not(remit, agent, hook, other, caplog):
    await remit.reload(CRM + notify(default=[hook.webhook()], defualt=[other.webhook()]))
    (warning,) = logged(caplog, "notify_organization_unknown")
    assert f"{remit.file}:" in warning["problem"]
    assert "notify.defualt: there is no such organization" in warning["problem"]

    await remit.reload(CRM + notify(default=[other.webhook(secret="short")]))
    await ask(agent, "ch_1")
    await settled(remit)
    await remit.reload(CRM + notify(default=[other.webhook()]))
    await ask(agent, "ch_2")
    await settled(remit)

    assert (len(hook.received), len(other.received)) == (1, 1)


async def test_no_url_or_secret_reaches_a_log_a_metric_or_the_database(start_remit, receivers, log, capfd):
    hook, chat, gone, _ = receivers
    hook.status = chat.status = 500
    destinations = [hook.webhook(), chat.apprise(), gone.webhook(), gone.apprise()]
    remit = await start_remit(CRM + notify(default=destinations))
    await gone.stop()

    await ask(await remit.admin.agent())
    await postponed(remit, count=4)

    stored = await remit.sql("SELECT o::text FROM outbox o UNION ALL SELECT t::text FROM trail t")
    everything = log.getvalue(), stored, await remit.metrics(), capfd.readouterr()
    assert "notification_failed" in log.getvalue()
    for secret in (hook.path, hook.secret, chat.path, gone.path):
        assert secret not in str(everything)


async def test_the_gateways_role_cannot_rewrite_a_notification(remit):
    async with remit.as_weak_role() as weak:
        for change in ("agent_key = 'x'", "destination = 'x'", "organization_id = gen_random_uuid()"):
            with pytest.raises(asyncpg.InsufficientPrivilegeError):
                await weak.execute(f"UPDATE outbox SET {change}")
