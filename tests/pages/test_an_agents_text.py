"""Whatever an agent sends, the human reads it as text, whole and in the order it was written."""

import hashlib

from playwright.async_api import expect

from tests.support.browser import sign_in
from tests.support.stack import ADMIN_EMAIL
from tests.support.visitor import page_of

MARKUP = '</pre><img src=x onerror="alert(1)"><form><button>Approve</button>'
LEFT_EDGE_OF = """(element, word) => {
    const range = new Range(), at = element.textContent.lastIndexOf(word);
    range.setStart(element.firstChild, at);
    range.setEnd(element.firstChild, at + word.length);
    return range.getBoundingClientRect().left;
}"""


async def ask_with(agent, body, kind="text/plain"):
    asked = await agent.delete("/crm/contacts/7", data=body, headers={"Content-Type": kind})
    assert asked.status == 428
    return page_of(asked)


async def test_in_a_browser_it_makes_no_element_moves_no_character_and_fits_a_phone(remit, page):
    agent = await remit.admin.agent(purpose=f"{MARKUP}\u202e{'w' * 200}")
    hostile = {"charge": f"{MARKUP}\u202e", "memo": "w" * 3000}
    asked = await agent.post("/crm/refunds", hostile, headers={"Accept": MARKUP})
    await page.set_viewport_size({"width": 390, "height": 800})

    await page.goto(asked.json["approval"]["url"])
    await sign_in(page, ADMIN_EMAIL)

    await expect(page.get_by_role("button")).to_have_text(["Approve", "Deny"])
    for url in (page.url, remit.gateway.admin_url):
        await page.goto(url)
        text = await page.inner_text("main")
        assert f"{MARKUP}\\u202e" in text
        assert "\u202e" not in text
        assert await page.locator("main img").count() == 0
        assert await page.evaluate("document.documentElement.scrollWidth") == 390

    # One right-to-left letter, with no control character, is enough to swap the numbers after it.
    await page.goto(remit.gateway.admin_url + await ask_with(agent, "\u05d0 100 900".encode()))
    await page.get_by_text("The whole request").click()
    for place in (page.locator("pre"), page.locator(".arguments code", has_text="100 900")):
        first, second = [await place.evaluate(LEFT_EDGE_OF, number) for number in ("100", "900")]
        assert first < second


async def test_characters_that_show_nothing_are_spelled_out(visitor, agent):
    body = "nul\0 esc\x1b cr\r zero\u200b isolate\u2066 filler\u3164 selector\ufe0f tag\U000e0041 café 日本"

    shown = (await visitor.get(await ask_with(agent, body.encode()))).body.decode()

    spelled = r"nul\u0000 esc\u001b cr\u000d zero\u200b isolate\u2066 filler\u3164 selector\ufe0f tag\U000e0041"
    assert f"{spelled} café 日本" in shown


async def test_a_header_that_is_not_routine_and_names_that_clash_stand_out(visitor, agent):
    asked = await agent.post("/crm/refunds?to=a", {"charge": "ch_1", "To": "b"}, headers={"Accept": "text/x-odd"})

    at_a_glance = (await visitor.get(page_of(asked))).body.decode().partition("<details")[0]

    assert at_a_glance.count(">clashes<") == 2
    assert "text/x-odd" in at_a_glance
    assert "accept-encoding" not in at_a_glance


async def test_json_is_laid_out_with_its_numbers_as_they_were_written(visitor, agent):
    path = await ask_with(agent, b'{"a":[1.10,12345678901234567890123,1e2]}', "application/json")

    assert b"[\n    1.10,\n    12345678901234567890123,\n    1e2\n  ]" in (await visitor.get(path)).body


async def test_deep_nesting_cannot_blow_a_small_body_up_into_a_huge_page(visitor, agent):
    body = b'["' + b"]" * 200 + b'",' + b"[" * 200 + b"1," * 10_000 + b"1" + b"]" * 201

    shown = (await visitor.get(await ask_with(agent, body))).body

    assert len(shown) < 2 * len(body)
    assert b"1," * 10_000 in shown


async def test_a_binary_or_huge_body_is_described_and_only_ever_downloaded(visitor, agent):
    for body in (b"<script>alert(1)</script>\xff\xfe\0", b"<p>" * 340_000 + b"<i>" * 10_000):
        path = await ask_with(agent, body, "text/html")

        shown, download = (await visitor.get(path)).body.decode(), await visitor.get(f"{path}/body")

        assert "The body cannot be shown here in full." in shown
        assert f"{len(body):,} bytes, SHA-256 <code>{hashlib.sha256(body).hexdigest()}" in shown
        assert download.body == body
        assert download.headers["Content-Type"] == "application/octet-stream"
        assert download.headers["Content-Disposition"].startswith("attachment")
