"""Listing and registering agents, and changing their tools."""

import re

from tests.support.clients import PASSWORD
from tests.support.forms import MARKUP, MARKUP_SHOWN, confirmed, text_of, visiting

TABS = ("", "/add", "/credentials", "/launcher-keys", "/sessions", "/settings")


def row_of(page, tool):
    return next(row for row in text_of(page).split("<li>")[1:] if f"<span>{tool} " in row)


async def test_people_see_their_own_agents_and_operators_see_all(remit, visitor, stranger, agent):
    member = await remit.admin.add_person()
    await member.agent(key="theirs")
    theirs = await visiting(remit, member)

    async def listed(who, query=""):
        return set(re.findall(r'class="grow" href="/agents/(.+?)"', text_of(await who.get(f"/agents{query}"))))

    assert await listed(theirs) == {"theirs"}
    assert await listed(visitor) == {"theirs", agent.key}
    assert await listed(visitor, "?show=mine") == {agent.key}
    assert await listed(visitor, "?search=HEIR") == {"theirs"}
    assert await listed(visitor, "?search=%25%00") == await listed(visitor, "?show=quarantined") == set()
    for tab in TABS:
        statuses = [(await who.get(agent.path + tab)).status for who in (visitor, theirs, stranger)]
        assert statuses == [200, 404, 303], tab
    for change in ("add", "withdraw", "disable", "suspend", "quarantine", "revoke", "credentials", "settings"):
        assert (await theirs.submit(f"{agent.path}/{change}", sure="yes", password=PASSWORD)).status == 404, change


async def test_registering_delegates_what_the_tools_need_and_a_key_may_be_new(remit, visitor):
    form = {"key": "new", "kind": "ci", "tools": ["crm_refund", "crm_get_contact"], "delegate_needed": "on"}

    done = await confirmed(visitor, "/agents/_new", "you delegate billing:refund, crm:read.", **form)

    made = (await remit.admin.get("/agents/new")).ok()
    assert (made["kind"], made["delegation"]) == ("ci", ["billing:refund", "crm:read"])
    assert "allowed" in row_of(await visitor.get(done.headers["Location"]), "crm_get_contact")


async def test_a_search_or_a_refusal_keeps_what_was_typed_and_ticked(visitor, agent):
    form = {"kind": "agent", "name": "Night shift", "tools": "crm_refund", "search": "export", "password": PASSWORD}
    for more, status in [
        ({"key": "fine", "find": ""}, 200),
        ({"key": "Not A Key"}, 422),
        ({"key": "fine", "permissions": "crm:*"}, 422),
        ({"key": agent.key}, 409),
    ]:
        page = await visitor.submit("/agents/_new", **form, **more)
        assert page.status == status
        for kept in (f'value="{more["key"]}"', 'value="Night shift"', 'value="crm_refund" checked', "crm_export"):
            assert kept in text_of(page)
        assert "crm_upload" not in text_of(page)
        assert PASSWORD not in text_of(page)


async def test_each_tool_is_shown_as_the_gate_judges_it(remit):
    owner = await remit.admin.add_person("crm:read", "billing:refund")
    agent = await owner.agent(delegation=["crm:read", "crm:write"])
    visitor = await visiting(remit, owner)
    await visitor.submit(f"{agent.path}/disable", tool="crm_list_contacts")

    page = await visitor.get(agent.path)
    for tool, method, path, reason, words in [
        ("crm_get_contact", "GET", "/contacts/7", "allowed", ">allowed<"),
        ("crm_list_contacts", "GET", "/contacts", "tool_disabled", "switched off"),
        ("crm_update_contact", "PATCH", "/contacts/7", "delegator_lacks_permission", "role does not hold it"),
        ("crm_refund", "POST", "/refunds", "not_delegated", "billing:refund is not delegated"),
    ]:
        reply = await agent.request(method, f"/crm{path}", None if method == "GET" else {"charge": "c"})
        assert (await owner.decision(reply))["reason"] == reason
        assert words in row_of(page, tool)

    await confirmed(visitor, f"{agent.path}/add", "delegate billing:refund", permissions="billing:refund")
    await confirmed(visitor, f"{agent.path}/enable", "Enable crm_list_contacts", tool="crm_list_contacts")
    page = await visitor.get(agent.path)
    assert "needs approval" in row_of(page, "crm_refund")
    assert ">allowed<" in row_of(page, "crm_list_contacts")

    await remit.reload("upstreams: {crm: {url: UPSTREAM, tools: {ping: {route: GET /ping}}}}")
    assert "left the catalogue" in row_of(await visitor.get(agent.path), "crm_refund")


async def test_an_owner_cannot_put_back_what_an_operator_withdrew(remit, visitor):
    owner = await remit.admin.add_person("crm:*")
    agent = await owner.agent()
    assert (await visitor.submit(f"{agent.path}/withdraw", tools="crm_get_contact")).status == 303
    assert (await agent.get("/crm/contacts/7")).refusal == (403, "tool_withdrawn")

    refused = await (await visiting(remit, owner)).submit(f"{agent.path}/add", tools="crm_get_contact")
    assert (refused.status, 'value="crm_get_contact" checked' in text_of(refused)) == (403, True)

    await confirmed(visitor, f"{agent.path}/add", "declare crm_get_contact", tools="crm_get_contact")
    assert (await agent.get("/crm/contacts/7")).status == 200


async def test_adding_stops_at_the_limit_of_declared_tools(start_remit):
    tools = ", ".join(f"t{n}: {{route: GET /{n}}}" for n in range(65))
    remit = await start_remit(f"upstreams: {{crm: {{url: UPSTREAM, tools: {{{tools}}}}}}}")
    agent = await remit.admin.agent([f"crm_t{n}" for n in range(64)])
    visitor = await visiting(remit, remit.admin)

    assert "And 45 more" in text_of(await visitor.get("/agents/_new"))
    assert "64 tools at most" in text_of(await visitor.submit(f"{agent.path}/add", tools="crm_t64", password=PASSWORD))


async def test_markup_in_names_notes_and_purposes_stays_text(remit, visitor):
    agent = await remit.admin.agent(purpose=MARKUP)
    await visitor.submit(f"{agent.path}/settings", name=MARKUP, description=MARKUP)
    await visitor.submit(f"{agent.path}/quarantine", note=MARKUP)

    for path in ("/agents", "/agents?show=quarantined", *(agent.path + tab for tab in TABS)):
        page = (await visitor.get(path)).body.decode()
        assert MARKUP_SHOWN in page, path
        assert "<img src=x" not in page, path
        assert "\u202e" not in page or path.endswith("/settings"), path  # where it is edited as it is
