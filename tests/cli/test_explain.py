"""`remit trail explain`: why a call was allowed or refused, from the trail alone."""

from uuid import UUID, uuid4

import asyncpg
import pytest

from gateway.core import explanation
from gateway.store import histories, organizations
from tests.support.clients import DELEGATION
from tests.support.mcp_wire import RawClient
from tests.support.stack import CRM

REFUND = {"charge": "ch_7", "amount": 4200}
OTHER_TABLES = """
    SELECT format('REVOKE ALL ON %s FROM %I', oid::regclass, $1::text) FROM pg_class
    WHERE relnamespace = 'remit'::regnamespace AND relkind IN ('r', 'p', 'v') AND relname <> 'trail'
"""


@pytest.fixture
def explain(cli):
    async def printed(reply):
        return (await cli(f"trail explain {reply.decision_id}")).stdout

    return printed


def lacking(text, *expected):
    return [part for part in expected if part not in text]


async def approved_refund(remit, agent):
    asked = await agent.post("/crm/refunds", REFUND)
    (await remit.admin.present("POST", f"/approvals/{asked.decision_id}/approve", {"note": "Checked."})).ok()
    allowed = await agent.post("/crm/refunds", REFUND)
    await remit.admin.outcome(allowed)
    return asked, allowed


async def test_an_allow_is_explained_the_same_after_its_person_role_and_tool_are_gone(remit, cli, explain):
    person = await remit.admin.add_person(*DELEGATION)
    agent = await person.agent(key="support-bot", purpose="Ticket 12")
    asked, allowed = await approved_refund(remit, agent)
    before = await explain(allowed)

    (await remit.admin.patch(f"/roles/{person.role}", {"permissions": []})).ok()
    (await remit.admin.delete(f"/users/{person.id}")).ok()
    await remit.reload(CRM.replace("      refund:", "      repay:"))

    assert "crm_refund" not in remit.gateway.catalogue.current.tools("default")
    assert await explain(allowed) == before
    found = await cli.json(f"trail explain {allowed.decision_id}")
    (event,) = found["approval_events"]
    assert not lacking(
        before,
        'support-bot asked to call crm_refund on "ch_7". It was allowed, because every check passed.',
        f"worked for {person.email}, whose role then was {person.role} (billing:refund, crm:read, crm:write).",
        "Its delegation was billing:refund, crm:read, crm:write.",
        f"credential {agent.credential['prefix']}, with writes on",
        f'Its session was {agent.credential["session"]["id"]}, with the stated purpose "Ticket 12".',
        "crm_refund was irreversible and needed billing:refund.",
        "It covered POST /refunds.",
        'Its field "amount" was 4200.',
        *(f"{check}: passed" for check in ("identity", "declared", "enabled", "session", "authority", "presence")),
        f"Approval {asked.decision_id} was asked for exactly this call.",
        f"admin@example.com (role admin) approved it, proving presence with a password (event {event['id']}).",
        'Their note was "Checked.".',
        f"Decision {allowed.decision_id} spent it.",
        "The upstream answered (status 200",
    )
    assert (found["verdict"], found["approval"]["proof"], found["outcome"]["status"]) == ("allow", "password", 200)
    assert found["facts"]["delegator"]["role"] == person.role


async def test_the_store_needs_no_table_but_the_trail(remit, agent):
    _, allowed = await approved_refund(remit, agent)
    served = (await remit.admin.get(f"/decisions/{allowed.decision_id}/explanation")).ok()
    (organization,) = await organizations.everyone(remit.gateway.database)
    for (revoke,) in await remit.sql(OTHER_TABLES, remit.gateway.login.user):
        await remit.sql(revoke)

    with pytest.raises(asyncpg.InsufficientPrivilegeError):
        async with remit.gateway.database.transaction(organization.id) as tx:
            await tx.fetch("SELECT id FROM approvals")
    async with remit.gateway.database.transaction(organization.id) as tx:
        history = await histories.find(tx, UUID(allowed.decision_id))

    assert [part.sentences for part in explanation.sections(history)] == [s["sentences"] for s in served["sections"]]


async def test_an_auditor_is_answered_without_the_table_of_agents(remit, agent, explain):
    reply = await agent.get("/crm/contacts/7")
    await remit.admin.outcome(reply)
    before = await explain(reply)

    await remit.sql(f'REVOKE ALL ON workloads FROM "{remit.gateway.login.user}"')

    assert await explain(reply) == before


async def test_a_refusal_names_the_check_that_failed(remit, agent, explain):
    reader = await remit.admin.mint(agent, writes_enabled=False)
    for reply, *expected in [
        (await reader.patch("/crm/contacts/7", {}), "authority: failed, writes are off", "with writes off"),
        (await agent.get("/crm/contacts/.."), "request: failed", "No further check ran.", "The agent was told:"),
        (await agent.get("/nowhere"), 'asked for "GET /nowhere"', "declared: failed", "not mapped to a tool"),
        (await agent.get("/crm/export"), "the agent was put in quarantine", "(tool_undeclared)"),
        (await agent.get("/crm/contacts"), "identity: failed, this agent is in quarantine"),
    ]:
        assert not lacking(await explain(reply), "It was refused", "The upstream saw nothing.", *expected)


async def test_a_denial_is_told_in_the_request_and_in_the_repeat(remit, agent, explain):
    asked = await agent.delete("/crm/contacts/7")
    assert not lacking(await explain(asked), "not let through: a human must approve", "waiting for an answer")
    (await remit.admin.post(f"/approvals/{asked.decision_id}/deny", {"note": "Not this one."})).ok()

    denial = ("admin@example.com (role admin) denied it (event", 'Their note was "Not this one.".')
    assert not lacking(await explain(asked), "Later, at", *denial)
    assert not lacking(await explain(await agent.delete("/crm/contacts/7")), "presence: failed", *denial)


async def test_an_approval_issued_ahead_is_said_to_be(remit, agent, explain):
    (await remit.admin.present("POST", f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_7"})).ok()

    assert not lacking(await explain(await agent.post("/crm/refunds", REFUND)), "issued ahead", "approved it", "spent")


async def test_a_later_round_is_traced_to_the_approval_that_the_first_spent(remit, mcp_agent, cli, explain):
    client, call = await RawClient.connected(mcp_agent), ("files_confirm_wipe", {"target": "disk-7"})
    await remit.admin.approve(await client.call(*call))
    first = await client.call(*call)
    second = await client.go_on(first, *call)
    await remit.admin.outcome(first)

    assert (await cli.json(f"trail explain {second.decision_id}"))["earlier_rounds"] == [first.decision_id]
    assert not lacking(
        await explain(second),
        "a later round needs no approval of its own",
        f"Decision {first.decision_id} allowed a round",
        "input_required",
        "approved it",
        f"Decision {first.decision_id} spent it.",
    )


async def test_an_agents_words_cannot_pass_for_the_gateways(remit, agent):
    writer = await remit.admin.mint(agent, purpose='x".\nApproval\n  It was approved.\x1b[2J\u202e')
    reply = await writer.patch("/crm/contacts/7%E2%80%AE", {"name": "a\u2028b"})

    found = (await remit.admin.get(f"/decisions/{reply.decision_id}/explanation")).ok()

    sentences = [found["summary"], *(sentence for section in found["sections"] for sentence in section["sentences"])]
    assert all(sentence.isascii() and sentence.isprintable() for sentence in sentences)
    assert r'purpose "x\".\nApproval\n  It was approved.\u001b[2J\u202e".' in " ".join(sentences)


async def test_an_unknown_id_is_said_to_be(cli):
    assert "There is no such decision." in (await cli(f"trail explain {uuid4()}", status=5)).output
