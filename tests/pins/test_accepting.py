"""An operator reads a change and accepts it, through the API and on the pages."""

import html
import re

import pytest

from tests.support.clients import PASSWORD
from tests.support.definitions import TOOL, definition, observe, offer
from tests.support.stack import CRM
from tests.support.visitor import Visitor

PATH = f"/definitions/{TOOL}"
CHANGED = definition("Reads a whole contact.")


@pytest.fixture
async def visitor(remit):
    visitor = Visitor(remit)
    await visitor.sign_in()
    return visitor


async def text_at(visitor, path):
    reply = await visitor.get(path)
    assert reply.status == 200
    return reply.body.decode()


async def test_accepting_pins_the_offer_and_records_it_with_its_text(remit):
    admin, sha256 = remit.admin, await offer(remit, CHANGED)
    shown = (await admin.get(PATH)).ok()
    assert (shown["pinned"], shown["offered"], shown["offered_sha256"]) == (definition(), CHANGED, sha256)

    accepted = (await admin.present("POST", f"{PATH}/accept", {"sha256": sha256})).ok()

    assert (accepted["changed"], accepted["pinned_sha256"]) == (False, sha256)
    assert (await admin.get(PATH)).ok()["pinned"] == CHANGED
    (event,) = (await admin.get("/events?limit=1")).ok()["items"]
    detail = event["detail"]
    assert (event["action"], detail["by"]["proof"]) == ("definition_accepted", "password")
    assert (detail["definition"], detail["replaced"]) == (CHANGED, shown["pinned_sha256"])


async def test_an_offer_that_has_changed_or_gone_since_it_was_read_is_not_accepted(remit):
    read = {"sha256": await offer(remit, CHANGED)}

    for now, reason in [(definition("Something else."), "definition_changed"), (definition(), "nothing_offered")]:
        await observe(remit, {TOOL: now})
        assert (await remit.admin.present("POST", f"{PATH}/accept", read)).refusal == (409, reason)
        assert (await remit.admin.get(PATH)).ok()["pinned"] == definition()


async def test_only_catalogued_tools_are_shown_and_the_changed_come_first(remit):
    await observe(remit, {"crm_export": definition()})
    await offer(remit, CHANGED)
    gone = {"sha256": await offer(remit, CHANGED, "crm_gone")}

    assert [it["tool"] for it in (await remit.admin.get("/definitions")).ok()["items"]] == [TOOL, "crm_export"]
    assert (await remit.admin.get("/me")).ok()["definitions_to_review"] == 1
    assert (await remit.admin.get("/definitions/crm_gone")).status == 404
    assert (await remit.admin.present("POST", "/definitions/crm_gone/accept", gone)).status == 404


async def test_operators_alone_are_told_and_may_look(remit, visitor):
    member = Visitor(remit)
    await member.sign_in((await remit.admin.add_person("crm:read")).email)
    assert "changed upstream" not in await text_at(visitor, "/")

    sha256 = await offer(remit, CHANGED)

    assert "changed upstream" in await text_at(visitor, "/")
    assert "/definitions" not in await text_at(member, "/") + await text_at(member, "/agents")
    assert [(await member.get(path)).status for path in ("/definitions", PATH)] == [403, 403]
    assert (await member.submit(PATH, sha256=sha256, password=PASSWORD)).status == 403


async def test_the_page_accepts_what_it_showed_and_only_with_presence(remit, visitor):
    await offer(remit, CHANGED)
    page = await text_at(visitor, PATH)
    assert "Reads a <ins>whole </ins>contact." in page
    shown = re.search(r'name="sha256" value="(\w+)"', page)[1]
    assert (await visitor.submit(PATH, sha256=shown, password="not mine")).status == 403

    newer = await offer(remit, definition("Reads a newer contact."))
    stale = await visitor.submit(PATH, sha256=shown, password=PASSWORD)
    assert stale.status == 409
    assert b"<ins>newer </ins>" in stale.body

    assert (await visitor.submit(PATH, sha256=newer, password=PASSWORD)).status == 303
    assert "No change is waiting" in await text_at(visitor, PATH)
    assert f"Definition accepted</strong> {TOOL}" in await text_at(visitor, "/trail/actions")


async def test_an_upstreams_text_stays_text_and_hides_nothing(remit, visitor):
    await offer(remit, definition("Re\u0430ds <img src=x>\u202e\U000e0041\0.", **{"<b>\u200b": "</pre><script>"}))

    page = await text_at(visitor, PATH)

    assert not re.search("<img src=x|<b>|<script>|[\u0430\u202e\u200b\U000e0041\0]", page)
    added = [html.unescape(text) for text in re.findall("<ins>(.*?)</ins>", page)]
    assert added == ['"</pre><script>"', r"Re\u0430ds <img src=x>\u202e\U000e0041\u0000"]


async def test_a_part_that_the_file_fixes_is_said_to_be_so(remit, visitor):
    await remit.reload(CRM.replace("get_contact:", "get_contact:\n        description: The file's own words."))
    await offer(remit, definition("Other words.", title="Contact"))

    found = (await remit.admin.get(PATH)).ok()["differences"]

    assert [(it["field"], it["fixed_by_file"]) for it in found] == [("description", True), ("title", False)]
    assert (await text_at(visitor, PATH)).count("accepting will not alter") == 1
