"""Signals and schedules on the pages and at the command line."""

import asyncio
import json
import os
import re
import sys

from playwright.async_api import expect

from tests.pages.test_accessibility import faults_of
from tests.support.browser import open_page, press, sign_in
from tests.support.clients import PASSWORD
from tests.support.signals import call, caught_up, plant_activity, plant_signal
from tests.support.stack import ADMIN_EMAIL, CRM


async def test_a_person_finds_reads_and_reviews_a_signal_and_sets_a_schedule(start_remit):
    remit = await start_remit(CRM + "signals: {resource_sweep: 30}")
    agent = await remit.admin.agent()
    await plant_activity(remit, agent, 3, "2 days", every="20 minutes")
    await call(agent, 30, "/crm/contacts/{}")
    await caught_up(remit)

    async with open_page() as page:
        complaints = []
        page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message))
        await page.goto(f"{remit.gateway.admin_url}/agents")
        await sign_in(page, ADMIN_EMAIL)
        await page.get_by_role("link", name="2 signals").click()
        await expect(page.get_by_text("Reached 30 calls in ten minutes, where its usual peak is 3.")).to_be_visible()
        await expect(page.get_by_role("img", name="Calls in each")).to_have_accessible_description(
            re.compile("busiest")
        )
        await page.get_by_label("A note on this resource sweep").fill("<b>A backfill</b>")
        await press(page, "Mark reviewed : resource sweep")
        await expect(page.get_by_text(f"Reviewed by {ADMIN_EMAIL}")).to_contain_text("<b>A backfill</b>")
        assert complaints == []
        assert await faults_of(page) == []

        await page.get_by_role("link", name="its settings").click()
        for typed, said in (("mon-fri", "such as Mon-Fri"), ("mon 8:00-9:00 utc", "Mon 08:00-09:00 UTC"), ("", "any")):
            await page.get_by_label("Days, hours and time zone").fill(typed)
            await press(page, "Set schedule")
            await expect(page.locator("main")).to_contain_text(said)
        assert (await remit.admin.get(agent.path)).ok()["schedule"] == "Mon 08:00-09:00 UTC"
        await page.get_by_label("Your password").fill(PASSWORD)
        await press(page, "Confirm")
    assert (await remit.admin.get(agent.path)).ok()["schedule"] is None


async def test_the_command_line_lists_reviews_and_schedules(remit, agent):
    environment = {**os.environ, "REMIT_URL": remit.admin_url, "REMIT_TOKEN": remit.admin.token}

    async def run(verb, *arguments):
        pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
        command = (sys.executable, "-m", "gateway", "agent", verb, agent.key, *arguments)
        process = await asyncio.create_subprocess_exec(*command, env=environment, **pipes)
        printed, _ = await process.communicate(PASSWORD.encode())
        assert process.returncode == 0
        return printed.decode()

    signal = await plant_signal(remit, agent)

    assert (await run("signals")).split("\t")[:3] == [signal, "volume_spike", "active"]
    assert await run("review", signal) == "Reviewed: Reached 120 calls in one minute.\n"
    assert json.loads(await run("signals", "--active", "--json")) == []
    assert "Sat-Sun 22:00-06:00 UTC" in await run("schedule", "sat,sun 22:00-6:00 utc")
    assert "no schedule" in await run("schedule", "--remove", "--password-stdin")
