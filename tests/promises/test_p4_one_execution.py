"""P4: one approval lets at most one execution through, of what the human approved."""

from collections import Counter

import asyncpg
import pytest

from tests.support.interleaving import change_in_progress, together
from tests.support.refunds import ASKS, INVALID, approval_id, approve_ahead, approved_refund, refund, status_of


async def test_fifty_racing_calls_over_two_nodes_spend_one_approval_once(remit, start_remit, agent, upstream):
    callers = [agent, agent.through(await start_remit())]
    approval = await approved_refund(remit.admin, agent)

    replies = await together(callers[1], (refund(caller) for caller in callers * 25))

    assert Counter(reply.status for reply in replies) == {200: 1, 428: 49}
    (seen,) = upstream.seen
    spent = (await remit.admin.get(f"/approvals/{approval['id']}")).ok()
    assert (spent["status"], spent["spent_by"]) == ("spent", seen.headers["Remit-Decision"])
    assert len({approval_id(reply) for reply in replies if reply.status == 428}) == 1


async def test_different_calls_in_one_batch_spend_a_token_issued_ahead_once(remit, agent, upstream):
    named = {"Remit-Approval": (await approve_ahead(remit.admin, agent))["token"]}

    replies = await together(agent, (refund(agent, amount=amount, headers=named) for amount in range(10)))

    assert Counter(reply.refusal for reply in replies) == {(200, None): 1, INVALID: 9}
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    "meanwhile",
    [
        "UPDATE approvals SET status = 'spent'",
        "UPDATE approvals SET status = 'void'",
        "UPDATE approvals SET expires_at = now()",
        "UPDATE people SET role = 'member' WHERE role <> 'admin'",
    ],
    ids=["spent", "voided", "expired", "approver demoted"],
)
async def test_an_approval_lost_between_the_decision_and_its_commit_allows_nothing(remit, agent, upstream, meanwhile):
    await approved_refund(await remit.admin.add_person("approvals:decide", "billing:refund"), agent)

    async with change_in_progress(remit) as change:
        call = await change.run_into(refund(agent))
        await change.connection.execute(meanwhile)

    assert (await call).refusal == ASKS
    assert upstream.seen == []


async def test_an_approval_covers_no_call_but_the_one_that_was_shown(remit, agent, upstream):
    another_agent = await remit.admin.agent()
    approval = await approved_refund(remit.admin, agent)
    same = {"charge": "ch_1", "amount": 5}
    others = [
        lambda headers: refund(agent, amount=500, headers=headers),
        lambda headers: refund(agent, charge="ch_2", headers=headers),
        lambda headers: refund(agent, headers={**headers, "If-Match": '"v2"'}),
        lambda headers: refund(another_agent, headers=headers),
        lambda headers: agent.post("/crm/refunds", {**same, "to": "elsewhere"}, headers=headers),
        lambda headers: agent.post("/crm/refunds?notify=false", same, headers=headers),
        lambda headers: agent.delete("/crm/contacts/ch_1", headers=headers),
    ]

    for send in others:
        assert approval_id(await send({})) != approval["id"]
        assert (await send({"Remit-Approval": approval["token"]})).refusal == INVALID

    assert upstream.seen == []
    assert await status_of(remit.admin, approval["id"]) == "approved"


async def test_a_call_that_fails_upstream_has_used_its_approval(remit, agent, upstream):
    async def break_off(request):
        request.transport.abort()
        raise ConnectionResetError

    upstream.respond = break_off
    await approved_refund(remit.admin, agent)

    assert (await refund(agent)).refusal == (424, "outcome_unknown")
    assert (await refund(agent)).refusal == ASKS
    assert len(upstream.seen) == 1


async def test_a_spent_approval_cannot_be_made_good_again(remit, agent):
    asked = await refund(agent)
    await remit.admin.approve(asked)
    (await refund(agent)).ok()

    assert (await remit.admin.present("POST", f"/approvals/{approval_id(asked)}/approve")).status == 409
    with pytest.raises(asyncpg.InsufficientPrivilegeError, match="cannot go back"):
        await remit.sql("UPDATE approvals SET status = 'approved'")
