"""P8: "was this permitted, and why?" is answered by the trail alone, after people, roles and tools have changed."""

import json

import msgspec
from msgspec.structs import replace

from gateway.core.decide import decide
from gateway.core.model import DecisionRecord
from tests.support.clients import DELEGATION
from tests.support.refunds import approved_refund, refund
from tests.support.stack import CRM, UPSTREAM_SECRET


async def change_everything(remit, *people):
    for person in people:
        (await remit.admin.patch(f"/roles/{person.role}", {"permissions": []})).ok()
        (await remit.admin.delete(f"/users/{person.id}")).ok()
    await remit.sql("UPDATE people SET email = id || '@example.com'")
    await remit.reload(CRM.replace("billing:refund", "billing:admin").replace("POST /refunds", "POST /v2/refunds"))


async def test_an_old_allow_is_explained_by_its_own_record(remit):
    owner = await remit.admin.add_person("billing:*")
    approver = await remit.admin.add_person("approvals:decide", "billing:refund")
    agent = await owner.agent(purpose="close the books")
    approval = await approved_refund(approver, agent)
    allowed = await refund(agent)
    await change_everything(remit, owner, approver)

    ((detail,),) = await remit.sql("SELECT detail FROM trail WHERE id = $1", allowed.decision_id)

    call, facts, decision = (json.loads(detail)[part] for part in ("call", "facts", "decision"))
    assert (call["surface"], call["source"], call["method"]) == ("http", "127.0.0.1", "POST")
    assert (call["resource"], call["digest"]) == ("ch_1", approval["digest"])
    assert call["fields"] == {"charge": "ch_1", "amount": 5}
    tool = call["tool"]
    assert (tool["permission"], tool["effect"], tool["routes"]) == ("billing:refund", "irreversible", ["POST /refunds"])
    assert (facts["agent"]["key"], set(facts["agent"]["delegation"])) == (agent.key, set(DELEGATION))
    assert facts["delegator"] == {
        "id": owner.id,
        "email": owner.email,
        "role": owner.role,
        "permissions": ["billing:*"],
    }
    assert (facts["credential"]["prefix"], facts["session"]["purpose"]) == (
        agent.credential["prefix"],
        "close the books",
    )
    assert (decision["verdict"], decision["human_present"]) == ("allow", True)
    assert decision["checks"].keys() >= {"identity", "declared", "enabled", "session", "authority", "presence"}
    spent = decision["approval"]
    assert (spent["id"], spent["approver"]["email"], spent["proof"]) == (approval["id"], approver.email, "password")


async def test_deciding_again_on_each_stored_record_gives_the_stored_decision(remit):
    owner = await remit.admin.add_person("crm:read", "billing:refund")
    agent = await owner.agent()
    await approved_refund(owner, agent)
    await refund(agent)
    await refund(agent, headers={"Remit-Approval": "made-up"})
    await agent.patch("/crm/contacts/7", {"name": "new"})
    (await owner.put(f"{agent.path}/tools", {"tools": ["crm_get_contact"]})).ok()
    for path in ("/contacts/7", "/contacts", "/contacts/../x", "/debug/vars", "/export", "/contacts/7"):
        await agent.get(f"/crm{path}")
    await change_everything(remit, owner)

    stored = await remit.sql("SELECT detail FROM trail WHERE kind = 'decision' ORDER BY seq")

    records = [msgspec.json.decode(detail, type=DecisionRecord) for (detail,) in stored]
    assert [record.decision.reason for record in records] == [
        "approval_required",
        "allowed",
        "approval_invalid",
        "delegator_lacks_permission",
        "allowed",
        "tool_withdrawn",
        "ambiguous_request",
        "route_refused",
        "tool_undeclared",
        "agent_quarantined",
    ]
    first, *others = records
    # The request that a step-up opens is its result, so it is not among its facts.
    assert decide(first.call, first.facts) == replace(first.decision, approval=None)
    for record in others:
        assert decide(record.call, record.facts) == record.decision


async def test_the_trail_holds_no_secret_query_or_body(remit, agent):
    body = {"charge": "ch_1", "amount": 5, "card": "private-body"}
    approval = await remit.admin.approve(await agent.post("/crm/refunds?to=private-query", body))
    reply = await agent.post("/crm/refunds?to=private-query", body, headers={"Remit-Approval": approval["token"]})
    await remit.admin.outcome(reply)

    ((everything,),) = await remit.sql("SELECT string_agg(trail::text, ' ') FROM trail")

    secrets = [token[-40:] for token in (agent.token, remit.admin.token, approval["token"])]
    assert [text for text in (*secrets, UPSTREAM_SECRET, "private-body", "private-query") if text in everything] == []
