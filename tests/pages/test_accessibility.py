"""axe-core, on one page of each kind that links lead to."""

import re

from axe_playwright_python.async_playwright import Axe

from tests.support.authenticator import Passkey
from tests.support.browser import press, sign_in
from tests.support.definitions import TOOL, definition, offer
from tests.support.refunds import approval_id, refund
from tests.support.stack import ADMIN_EMAIL

LINKS = "links => links.map(link => link.getAttribute('href'))"
OPEN_DETAILS = "document.querySelectorAll('details').forEach(details => { details.open = true; })"


async def faults_of(page):
    await page.evaluate(OPEN_DETAILS)
    faults = []
    # Only colours change with the scheme, and the narrow layout is the one that can overflow.
    for scheme, width, only in [("light", 390, {}), ("dark", 1280, {"runOnly": ["color-contrast"]})]:
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 800})
        found = (await Axe().run(page, options={"resultTypes": ["violations"], **only})).response
        assert found["passes"]
        serious = [fault for fault in found["violations"] if fault["impact"] in ("serious", "critical")]
        faults += [(page.url, scheme, fault["id"], fault["nodes"][0]["html"]) for fault in serious]
        if await page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((page.url, "is wider than", width))
    return faults


def kind_of(path):
    return re.sub(r"[0-9a-f-]{36}|role-\w+|=[^&]*", "", path)


async def test_no_page_has_a_serious_fault_in_light_or_dark(page, remit, agent):
    admin, site = remit.admin, remit.gateway.admin_url
    await Passkey.enrolled(admin)
    await agent.get("/crm/contacts")
    await (await admin.agent()).get("/crm/export")
    used = (await admin.approve(await refund(agent)))["id"]
    await refund(agent)
    repeated = approval_id(await refund(agent))
    clashing = approval_id(await agent.post("/crm/refunds", {"charge": "ch_2", "to": 1, "To": "w" * 300}))
    await offer(remit, definition("Sends a contact.", title="w" * 300))
    invited = (await admin.present("POST", "/users", {"email": "new@example.com", "role": "member"})).ok()

    faults = []
    for url in (invited["invitation_url"], f"{site}/account"):
        await page.goto(url)
        faults += await faults_of(page)
    await sign_in(page, ADMIN_EMAIL)
    await press(page, "Create a token")
    faults += await faults_of(page)
    await page.goto(f"{site}/approvals/none")
    faults += await faults_of(page)

    paths = ["/", f"/approvals?id={used}&id={repeated}&id={clashing}"]
    for path in paths:
        assert (await page.goto(site + path)).status == 200, path
        faults += await faults_of(page)
        for link in await page.locator("a[href^='/']").evaluate_all(LINKS):
            if kind_of(link := link.partition("#")[0]) not in map(kind_of, paths):
                paths.append(link)

    assert faults == []
    assert {"/account", "/agents", "/trail", "/people", "/approvals/", f"/definitions/{TOOL}"} <= set(
        map(kind_of, paths)
    )
