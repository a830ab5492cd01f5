"""What a person does from being paged to having answered, in Chromium with a virtual authenticator."""

import asyncio
import json

import pytest
from playwright.async_api import expect

from tests.support.authenticator import Passkey
from tests.support.browser import add_authenticator, enrol, new_page, open_browser, press, sign_in
from tests.support.clients import PASSWORD
from tests.support.refunds import approval_id, lapse, refund, status_of
from tests.support.stack import ADMIN_EMAIL, CRM
from tests.support.webhooks import Receiver, notify

PHONE = {"width": 390, "height": 760}
HOLD = {"Remit-Wait": "55"}


@pytest.fixture
async def browser():
    async with open_browser() as browser:
        yield browser


async def signed_in_at(browser, url, email=ADMIN_EMAIL, **options):
    page = await new_page(browser, **options)
    await page.goto(url)
    await sign_in(page, email)
    return page


async def with_passkey(browser, remit, **options):
    page = await signed_in_at(browser, f"{remit.gateway.admin_url}/account", **options)
    await add_authenticator(page)
    await enrol(page)
    await expect(page.get_by_role("status")).to_contain_text("The passkey is added")
    return page


async def test_a_paged_person_signs_in_and_approves_by_passkey_and_the_waiting_call_completes(
    browser, start_remit, upstream
):
    async with Receiver.started() as pager:
        remit = await start_remit(CRM + notify(default=[pager.webhook()]))
        agent = await remit.admin.agent(key="support-bot", purpose="Ticket 4821")
        page = await with_passkey(browser, remit, viewport=PHONE)
        await press(page, "Sign out")

        call = asyncio.create_task(refund(agent, "ch_1042", 4900, headers=HOLD))
        await page.goto((await pager.event())["data"]["url"])
        await press(page, "Use a passkey")

        await expect(page.get_by_role("heading")).to_have_text("support-bot wants to call crm_refund on ch_1042")
        for words in ("Ticket 4821", "4900", "Approve with a passkey"):
            await expect(page.get_by_text(words, exact=True)).to_be_in_viewport()
        assert (call.done(), upstream.seen) == (False, [])
        await press(page, "Approve with a passkey")

        ran = await call
        assert (ran.status, json.loads(upstream.seen[0].body)) == (200, {"charge": "ch_1042", "amount": 4900})
        assert (await remit.admin.decision(ran))["facts"]["approvals"][0]["proof"] == "passkey"
        await expect(page.get_by_role("status")).to_contain_text(f"Approved by {ADMIN_EMAIL}, and used")

        call = asyncio.create_task(refund(agent, "ch_1042", 4900, headers=HOLD))
        await page.goto((await pager.event(2))["data"]["url"])
        await expect(page.get_by_text("The same call already ran")).to_be_visible()
        await page.get_by_label("A note for the agent").fill("Once is enough")
        await press(page, "Deny")

        denied = await call
        assert (denied.refusal, len(upstream.seen)) == ((403, "approval_denied"), 1)
        assert b"Once is enough" in denied.body


async def test_the_inbox_keeps_up_and_several_are_approved_on_one_proof(browser, remit, agent):
    page = await with_passkey(browser, remit)
    await page.get_by_role("link", name="Approvals").click()
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    for charge in ("ch_1", "ch_2"):
        await refund(agent, charge)
    await expect(page).to_have_title("(2) Approvals · Remit")
    for charge in ("ch_1", "ch_2"):
        await page.get_by_role("checkbox", name=charge).check()
    left_out = approval_id(await refund(agent, "ch_3"))
    await expect(page.get_by_role("checkbox", name="ch_3")).to_be_visible()
    await expect(page.get_by_role("checkbox", name="ch_2")).to_be_focused()

    await press(page, "Review")
    await press(page, "Approve all 2 with a passkey")

    assert [(await refund(agent, charge)).status for charge in ("ch_1", "ch_2", "ch_3")] == [200, 200, 428]
    await page.get_by_role("link", name="Back to those waiting").click()
    await expect(page).to_have_title("(1) Approvals · Remit")
    await lapse(remit, left_out)
    await expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    await expect(page).to_have_title("Approvals · Remit")


async def test_an_open_page_learns_of_another_answer_or_of_expiry_and_only_one_answer_counts(browser, remit, agent):
    colleague = await remit.admin.add_person("*")
    urls = [(await refund(agent, f"ch_{number}")).json["approval"]["url"] for number in range(3)]
    ours, theirs = [await signed_in_at(browser, urls[0], email) for email in (ADMIN_EMAIL, colleague.email)]

    await press(theirs, "Deny")
    await expect(ours.get_by_role("status")).to_contain_text(f"Denied by {colleague.email}")

    await ours.goto(urls[1])
    await lapse(remit, urls[1].rpartition("/")[2])
    await expect(ours.get_by_role("status")).to_contain_text("This request expired")
    await expect(ours.get_by_role("button")).to_have_count(0)

    # Neither hears the news, so both answers are sent.
    for page in (ours, theirs):
        await page.route("**/approvals/news?*", lambda route: route.abort())
        await page.goto(urls[2])
    await ours.get_by_label("Your password").fill(PASSWORD)
    await asyncio.gather(press(ours, "Approve"), press(theirs, "Deny"))

    status = await status_of(remit.admin, urls[2].rpartition("/")[2])
    winner, loser = (ours, theirs) if status == "approved" else (theirs, ours)
    await expect(loser.get_by_role("alert")).to_contain_text(f"no longer open: it is {status}")
    await expect(winner.get_by_role("alert")).to_have_count(0)
    for page in (ours, theirs):
        await expect(page.get_by_role("status")).to_contain_text(f"{status.capitalize()} by")


async def tab_to(page, target):
    await expect(target).to_be_visible()
    for _ in range(30):
        if await target.evaluate("element => element === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    pytest.fail(f"The Tab key never reaches {target}")


async def enter(page, target, text=""):
    await tab_to(page, target)
    await page.keyboard.type(text)
    async with page.expect_navigation():
        await page.keyboard.press("Enter")


async def test_signing_in_enrolling_approving_and_denying_take_only_a_keyboard(page, remit, agent):
    await add_authenticator(page)
    for charge in ("ch_1", "ch_2"):
        await refund(agent, charge)
    await page.goto(remit.gateway.admin_url)

    await tab_to(page, page.get_by_label("E-mail"))
    await page.keyboard.type(ADMIN_EMAIL)
    await enter(page, page.get_by_label("Password"), PASSWORD)
    await enter(page, page.get_by_role("link", name=ADMIN_EMAIL, exact=True))
    await enter(page, page.get_by_label("Name of a new passkey"), "Laptop")
    await enter(page, page.get_by_label("Your password"), PASSWORD)
    await enter(page, page.get_by_role("link", name="Approvals"))
    await enter(page, page.get_by_role("link", name="ch_1"))
    await enter(page, page.get_by_role("button", name="Approve with a passkey"))
    await enter(page, page.get_by_role("link", name="Back to those waiting"))
    await enter(page, page.get_by_role("link", name="ch_2"))
    await enter(page, page.get_by_label("A note for the agent"), "Not this one")

    assert [(await refund(agent, charge)).status for charge in ("ch_1", "ch_2")] == [200, 403]


async def test_a_password_approves_with_javascript_off(browser, remit, agent):
    await refund(agent)
    await Passkey.enrolled(remit.admin)
    page = await signed_in_at(browser, remit.gateway.admin_url, java_script_enabled=False)
    await page.get_by_role("link", name="wants to call crm_refund").click()

    for password, role, said in [("a slip", "alert", "not your password"), (PASSWORD, "status", "Approved by")]:
        await page.get_by_text("Use a password instead").click()
        await page.get_by_label("Your password").fill(password)
        await press(page, "Approve")
        await expect(page.get_by_role(role)).to_contain_text(said)

    assert (await refund(agent)).status == 200
