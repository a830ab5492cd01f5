"""`remit notify test`, and a real `remit serve`."""

import json
import signal

import pytest

from tests.notifications.outbox import ask
from tests.support.processes import Host
from tests.support.stack import CRM
from tests.support.webhooks import notify


@pytest.fixture
async def host(tmp_path):
    async with Host.opened(tmp_path) as opened:
        yield opened


async def test_it_says_what_became_of_each_destination(host, remit, receivers):
    hook, chat, refusing, gone = receivers
    refusing.status = 401
    destinations = [hook.webhook(on="quarantine"), chat.apprise(), refusing.webhook(), gone.webhook(), gone.apprise()]
    host.write(notify(default=destinations), remit.database_url)
    await gone.stop()

    ran = await host.run("notify", "test")

    assert (ran.status, ran.err) == (1, "")
    assert ran.out.splitlines() == [
        "remit.yaml:5: webhook of default: sent",
        "remit.yaml:6: apprise of default: sent",
        "remit.yaml:7: webhook of default: failed: answered 401",
        "remit.yaml:8: webhook of default: failed: could not connect",
        "remit.yaml:9: apprise of default: failed: the service refused it, or could not be reached",
    ]
    assert (await hook.event())["type"] == "notification.test"
    assert (await chat.got()).json["title"] == "A test from Remit"


async def test_it_can_be_kept_to_one_organization_and_reports_a_name_that_is_none(host, remit, hook, other):
    host.write(notify(default=[hook.webhook()], defualt=[other.webhook()]), remit.database_url)

    one = await host.run("notify", "test", "--organization", "default", "--json")
    sent = {"organization": "default", "channel": "webhook", "place": "remit.yaml:5", "sent": True, "error": None}
    assert json.loads(one.ok()) == {"items": [sent], "problems": []}
    assert other.received == []

    both = await host.run("notify", "test")
    assert both.status == 1
    assert both.err.startswith("remit.yaml:6: notify.defualt: there is no such organization")


async def test_with_nothing_to_test_it_says_so(host, hook):
    host.write(notify(default=[hook.webhook()]))

    ran = await host.run("notify", "test", "--organization", "other")

    assert (ran.status, ran.err) == (2, "remit.yaml names no destination for other. Add one under 'notify:'.\n")


async def test_without_the_database_it_still_sends(host, hook):
    host.write(notify(default=[hook.webhook()]), f"postgresql://remit@/remit?host={host.folder}")

    ran = await host.run("notify", "test")

    assert (ran.status, len(hook.received)) == (1, 1)
    assert "names could not be checked" in ran.err


async def test_a_served_gateway_takes_up_destinations_on_sighup_and_logs_no_url(host, remit, upstream, hook, other):
    catalogue = CRM.replace("UPSTREAM", upstream.url)
    host.write(catalogue, remit.database_url)
    serving = await host.serve()
    other.status = 500

    host.write(catalogue + notify(default=[hook.webhook(), other.apprise()]), remit.database_url)
    serving.process.signal(signal.SIGHUP)
    await serving.process.logged("catalogue_loaded")
    approval = await ask((await remit.admin.agent()).through(serving))

    assert (await hook.event())["data"]["approval_id"] == approval
    assert (await serving.process.logged("notification_failed"))["destination"].startswith("remit.yaml:")
    assert await serving.process.stop() == 0
    events = {json.loads(line)["event"] for line in serving.process.err.splitlines()}
    assert {event for event in events if not event.isidentifier()} == set()
    assert not any(secret in serving.process.err for secret in (hook.path, hook.secret, other.path))
