"""Declared, enabled and authority, each from the agent's side of the socket."""

from uuid import uuid4

from tests.support.stack import CRM

CONTACT = "/crm/contacts/7"
WITH_PROBES = f"""{CRM}
      version:
        route: GET /version
        ambient: true
        permission: none
  wiki:
    url: UPSTREAM/wiki
    tools:
      version: {{route: GET /version, ambient: true, permission: none}}
"""


async def is_quarantined(remit, agent):
    return (await remit.admin.get(agent.path)).ok()["quarantined"]


async def test_a_path_that_is_no_tool_quarantines_every_credential_of_the_agent(remit, agent, upstream):
    second = await remit.admin.mint(agent)

    reply = await agent.get("/crm/no/such/route")

    assert (reply.refusal, reply.json["verdict"]) == ((403, "tool_undeclared"), "quarantine")
    assert (await second.get(CONTACT)).refusal == (403, "agent_quarantined")
    assert upstream.seen == []


async def test_a_refused_route_and_an_unknown_upstream_are_only_denied(remit, agent, upstream):
    assert (await agent.get("/crm/debug/heap/all")).refusal == (403, "route_refused")
    assert (await agent.get("/billing/invoices")).refusal == (404, "unknown_upstream")

    assert not await is_quarantined(remit, agent)
    assert upstream.seen == []


async def test_a_disabled_tool_is_denied_until_it_is_switched_on(remit, agent):
    switch = f"{agent.path}/tools/crm_get_contact"
    (await remit.admin.patch(switch, {"disabled": True})).ok()

    assert (await agent.get(CONTACT)).refusal == (403, "tool_disabled")
    assert (await agent.get("/crm/contacts")).status == 200

    (await remit.admin.present("PATCH", switch, {"disabled": False})).ok()
    assert (await agent.get(CONTACT)).status == 200


async def test_a_withdrawn_tool_is_an_honest_mistake_for_twelve_hours(remit, agent):
    (await remit.admin.put(f"{agent.path}/tools", {"tools": ["crm_list_contacts"]})).ok()

    await remit.sql("UPDATE declared_tools SET withdrawn_at = withdrawn_at - interval '11 hours 55 minutes'")
    assert (await agent.get(CONTACT)).refusal == (403, "tool_withdrawn")
    assert not await is_quarantined(remit, agent)

    await remit.sql("UPDATE declared_tools SET withdrawn_at = withdrawn_at - interval '5 minutes'")
    assert (await agent.get(CONTACT)).refusal == (403, "tool_undeclared")


async def test_a_tool_that_left_the_catalogue_is_denied_and_works_when_it_returns(remit, agent):
    removed = CRM.replace("      get_contact:\n        route: GET /contacts/{id}\n", "")
    renamed = CRM.replace("get_contact:", "read_contact:")

    for slip in (removed, renamed):
        await remit.reload(slip)
        assert (await agent.get(CONTACT)).refusal == (403, "tool_withdrawn")

    await remit.reload(CRM)
    assert (await agent.get(CONTACT)).status == 200


async def test_an_ambient_tool_comes_with_any_tool_of_its_own_upstream(start_remit):
    remit = await start_remit(WITH_PROBES)
    agent = await remit.admin.agent(tools=["crm_get_contact"], delegation=[])

    assert (await agent.get("/crm/version")).status == 200

    (await remit.admin.patch(f"{agent.path}/tools/crm_version", {"disabled": True})).ok()
    assert (await agent.get("/crm/version")).refusal == (403, "tool_disabled")
    assert (await agent.get("/wiki/version")).refusal == (403, "tool_undeclared")


async def test_authority_is_what_was_delegated_and_is_still_held(remit):
    owner = await remit.admin.add_person("crm:write", "billing:*")
    agent = await owner.agent(delegation=["crm:read", "crm:write"])

    assert (await agent.patch(CONTACT, {"name": "new"})).status == 200
    assert (await agent.post("/crm/refunds", {"charge": "ch_1"})).refusal == (403, "not_delegated")
    assert (await agent.get(CONTACT)).refusal == (403, "delegator_lacks_permission")

    (await remit.admin.present("PATCH", f"/roles/{owner.role}", {"permissions": ["crm:*"]})).ok()
    assert (await agent.get(CONTACT)).status == 200


async def test_with_writes_off_an_agent_reads_and_troubles_no_human(remit, upstream):
    agent = await remit.admin.agent(writes_enabled=False)

    for reply in (await agent.patch(CONTACT, {"name": "new"}), await agent.delete(CONTACT)):
        assert (reply.refusal, reply.json["error"]) == ((403, "writes_off"), "writes are off for this credential")

    assert (await agent.get(CONTACT)).status == 200
    assert [seen.method for seen in upstream.seen] == ["GET"]
    assert (await remit.admin.get("/approvals")).ok()["items"] == []


async def test_every_check_runs_and_the_most_severe_then_the_earliest_gives_the_reason(remit):
    agent = await remit.admin.agent(delegation=[], purpose=None)
    (await remit.admin.patch(f"{agent.path}/tools/crm_delete_contact", {"disabled": True})).ok()

    denied = await remit.admin.decision(await agent.delete(CONTACT))
    quarantined = await remit.admin.decision(await agent.delete(CONTACT, headers={"Remit-Session": str(uuid4())}))

    assert (denied["verdict"], denied["reason"]) == ("deny", "tool_disabled")
    assert {check: result for check, result in denied["checks"].items() if result != "passed"} == {
        "enabled": "tool_disabled",
        "session": "session_required",
        "authority": "not_delegated",
        "presence": "approval_required",
    }
    assert (quarantined["verdict"], quarantined["reason"]) == ("quarantine", "session_foreign")
