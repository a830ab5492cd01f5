"""The shortest ways through the whole gate."""

from tests.support.stack import UPSTREAM_SECRET


async def test_an_allowed_call_goes_out_with_the_upstreams_secret_and_is_recorded(remit, agent, upstream):
    reply = await agent.get("/crm/contacts/7")

    assert (reply.status, reply.json) == (200, {"ok": True})
    (seen,) = upstream.seen
    assert (seen.target, seen.headers["Authorization"]) == ("/v1/contacts/7", f"Bearer {UPSTREAM_SECRET}")
    decision = await remit.admin.decision(reply)
    assert (decision["tool"], decision["resource"], decision["verdict"]) == ("crm_get_contact", "/contacts/7", "allow")
    assert (await remit.admin.outcome(reply))["status"] == 200


async def test_an_irreversible_call_runs_once_after_a_human_approves(remit, agent, upstream):
    refund = {"charge": "ch_1", "amount": 5}
    asked = await agent.post("/crm/refunds", refund)
    assert asked.refusal == (428, "approval_required")
    assert upstream.seen == []

    await remit.admin.approve(asked)

    assert (await agent.post("/crm/refunds", refund)).status == 200
    assert (await agent.post("/crm/refunds", refund)).refusal == (428, "approval_required")
    assert len(upstream.seen) == 1


async def test_an_undeclared_call_quarantines_until_an_operator_lifts_it(remit, agent, upstream):
    assert (await agent.get("/crm/export")).refusal == (403, "tool_undeclared")
    assert (await agent.get("/crm/contacts/7")).refusal == (403, "agent_quarantined")
    assert upstream.seen == []

    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()

    assert (await agent.get("/crm/contacts/7")).status == 200


async def test_whoami_lists_what_may_be_called_now(remit):
    agent = await remit.admin.agent(writes_enabled=False)

    me = (await agent.get("/_remit/whoami")).ok()

    assert [tool["name"] for tool in me["tools"]] == ["crm_list_contacts", "crm_get_contact"]
    assert (me["agent_key"], me["session"]["purpose"]) == (agent.key, "testing")
