"""`remit demo`, as a newcomer meets it."""

import re
import signal

import pytest
from playwright.async_api import expect

from tests.support.browser import open_page, press, sign_in
from tests.support.processes import is_running, postgres_pid, until


@pytest.fixture
def host(host):
    host.environment["TMPDIR"] = str(host.folder)
    return host


async def test_the_demo_waits_for_an_approval_in_the_browser_and_leaves_nothing_behind(host):
    async with open_page() as page:
        demo = host.start("demo")
        url, email, password = (await demo.printed(r"Sign in at +(\S+)\nE-mail +(\S+)\nPassword +(\S+)\n")).groups()
        await demo.printed("Approve or deny it here")
        server = postgres_pid(*host.folder.glob("*/.remit"))

        await page.goto(url)
        await sign_in(page, email, password)
        await page.get_by_role("link", name="support-bot wants to call crm_refund").click()
        await expect(page.locator("pre")).to_contain_text('"amount": 4900')
        assert "refunded" not in demo.out
        await page.get_by_label("Your password").fill(password)
        await press(page, "Approve")
        await expect(page.get_by_role("status")).to_contain_text(f"Approved by {email}")

        token, trail_url = (await demo.printed(r"Bearer (\S+)' (\S+)\s+Press Ctrl-C")).groups()
        trail = await (await page.request.get(trail_url, headers={"Authorization": f"Bearer {token}"})).json()
        demo.signal(signal.SIGINT)
        said = (await demo.ended()).ok()

    assert re.findall(r"(?m)^   (\d+ allow|\d+ \w+: \w+)", said) == [
        "200 allow",
        "403 deny: not_delegated",
        "428 step_up: approval_required",
        "201 allow",
        "403 quarantine: tool_undeclared",
        "403 deny: agent_quarantined",
    ]
    recorded = [decision["verdict"] for decision in reversed(trail["items"]) if decision["tool"].startswith("crm_")]
    assert recorded == ["allow", "deny", "step_up", "allow", "quarantine", "deny"]
    assert "{" not in demo.err
    assert list(host.folder.iterdir()) == []
    assert not is_running(server)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
async def test_a_demo_that_is_stopped_as_it_creates_its_database_leaves_nothing_behind(host, interruption):
    demo = host.start("demo")
    await until(lambda: list(host.folder.glob("*/.remit/postgres/*/PG_VERSION")))

    demo.signal(interruption)
    await demo.ended()

    assert "Traceback" not in demo.err
    assert list(host.folder.iterdir()) == []
