"""Finding records in the trail, and reading one."""

import re

from tests.support.forms import MARKUP, text_of, visiting
from tests.support.stack import CRM


async def found(visitor, query=""):
    return set(re.findall(r'href="/trail/([0-9a-f-]{36})"', text_of(await visitor.get(f"/trail?{query}"))))


async def test_filters_come_from_the_url_and_stay_in_the_form(remit, visitor, agent):
    allowed, asked = (await agent.get("/crm/contacts")).decision_id, (await agent.delete("/crm/contacts/7")).decision_id
    other = (await (await remit.admin.agent()).get("/crm/contacts")).decision_id

    for query, expected in {
        "agent=&tool=&verdict=&since=&until=": {allowed, asked, other},
        f"agent={agent.key}": {allowed, asked},
        "tool=crm_list_contacts&since=2020-01-01T00:00": {allowed, other},
        "verdict=step_up": {asked},
        "until=2020-01-01T00:00": set(),
    }.items():
        assert await found(visitor, query) == expected, query
    for name, value, status in (("agent", "nobody", 404), ("since", "soon", 422), ("tool", "a.b", 422)):
        page = await visitor.get(f"/trail?{name}={value}")
        assert (page.status, f'value="{value}"' in text_of(page)) == (status, True)


async def test_without_trail_read_only_ones_own_agents_show(remit, visitor, agent):
    member = await remit.admin.add_person()
    own = await member.agent()
    mine, others = (await own.get("/crm/contacts")).decision_id, (await agent.get("/crm/contacts")).decision_id
    theirs = await visiting(remit, member)

    assert await found(theirs) == {mine}
    for path in (f"/trail/{others}", f"/trail?agent={agent.key}", f"/trail/actions?agent={agent.key}", "/trail/x"):
        assert (await theirs.get(path)).status == 404
    assert "Credential minted" not in text_of(await theirs.get("/trail/actions"))
    assert f"Credential minted {own.key}" in text_of(await theirs.get(f"/trail/actions?agent={own.key}"))
    everything = text_of(await visitor.get("/trail/actions"))
    assert f"Person added {member.email}" in everything
    assert f"Role created {member.role}" in everything


async def test_a_decision_reads_the_same_after_the_owner_has_left_and_the_tool_has_gone(remit, visitor):
    owner = await remit.admin.add_person("crm:read")
    agent = await owner.agent()
    allowed, denied = await agent.get("/crm/contacts"), await agent.patch("/crm/contacts/7", {"name": "Ada"})
    await owner.outcome(allowed)
    (await remit.admin.delete(f"/users/{owner.id}")).ok()
    await remit.reload("upstreams: {}")

    page = text_of(await visitor.get(f"/trail/{allowed.decision_id}"))
    assert f"crm:read was delegated, and the role {owner.role} held it" in page
    assert "The upstream answered, with status 200" in page
    page = text_of(await visitor.get(f"/trail/{denied.decision_id}"))
    assert (page.count(">passed<"), page.count(">failed<")) == (7, 1)
    assert "does not hold this tool's permission. It needs crm:write. Nothing was sent." in page
    page = text_of(await visitor.get(f"/trail/{(await agent.get('/crm/contacts')).decision_id}"))
    assert "No other check ran" in page


async def test_a_decision_names_both_approvers_and_their_proofs(start_remit):
    route = "route: DELETE /contacts/{id}"
    remit = await start_remit(CRM.replace(route, f"{route}\n        approvers: 2"))
    agent, second = await remit.admin.agent(), await remit.admin.add_person("approvals:decide", "crm:write")
    asked = await agent.delete("/crm/contacts/7")
    await remit.admin.approve(asked)
    await second.approve(asked)
    ran = await agent.delete("/crm/contacts/7")
    visitor = await visiting(remit, remit.admin)

    page = text_of(await visitor.get(f"/trail/{ran.decision_id}"))
    for person in (remit.admin, second):
        assert f"{person.email} ({person.role}), with a password" in page
    assert "Nobody had answered" in text_of(await visitor.get(f"/trail/{asked.decision_id}"))


async def test_an_agents_markup_stays_text(remit, visitor):
    agent = await remit.admin.agent(purpose=MARKUP)
    asked = await agent.post("/crm/refunds", {"charge": MARKUP, "amount": MARKUP})

    for path in ("/trail", f"/trail/{asked.decision_id}", "/trail/actions"):
        page = (await visitor.get(path)).body.decode()
        assert "&lt;img src=x&gt;" in page, path
        assert "<img src=x" not in page, path
        assert "\u202e" not in page, path
