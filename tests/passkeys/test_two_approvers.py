"""Tools that ask for two approvers, or for one who is not the agent's owner."""

import asyncio

import pytest

from tests.support.refunds import ASKS, approval_id, approve_ahead, refund, status_of
from tests.support.stack import CRM
from tests.support.visitor import Visitor

NOT_AN_APPROVER = (403, "not_an_approver")


def refunds_with(setting):
    return CRM.replace("record: [amount]", setting)


@pytest.fixture
async def remit(start_remit):
    return await start_remit(refunds_with("approvers: 2"))


@pytest.fixture
async def colleague(remit):
    return await remit.admin.add_person("approvals:decide", "billing:refund")


def approve(person, approval):
    return person.present("POST", f"/approvals/{approval}/approve")


async def demote(remit, person):
    (await remit.admin.patch(f"/users/{person.id}", {"role": "member"})).ok()


async def test_it_takes_two_different_people_and_the_decision_names_both(remit, agent, colleague, upstream):
    asked = approval_id(await refund(agent))

    first = (await approve(remit.admin, asked)).ok()
    assert (first["status"], first["token"]) == ("pending", None)
    assert (await approve(remit.admin, asked)).refusal == NOT_AN_APPROVER
    assert (approval_id(await refund(agent)), upstream.seen) == (asked, [])
    visitor = Visitor(remit)
    await visitor.sign_in(colleague.email)
    assert b"you would be the second" in (await visitor.get(f"/approvals/{asked}")).body

    assert (await approve(colleague, asked)).ok()["status"] == "approved"
    (spent,) = (await remit.admin.decision(await refund(agent)))["facts"]["approvals"]
    assert (spent["first_approver"]["id"], spent["approver"]["id"]) == (remit.admin.id, colleague.id)
    assert len(upstream.seen) == 1


async def test_one_person_cannot_count_twice_by_hurrying_or_by_naming_it_twice(remit, agent):
    raced, doubled = [approval_id(await refund(agent, charge)) for charge in ("ch_1", "ch_2")]

    replies = await asyncio.gather(*(approve(remit.admin, raced) for _ in range(3)))
    (await remit.admin.present("POST", "/approvals/approve", {"ids": [doubled, doubled]})).ok()

    assert sorted(reply.status for reply in replies) == [200, 403, 403]
    assert {await status_of(remit.admin, each) for each in (raced, doubled)} == {"pending"}


async def test_the_second_person_can_deny(remit, agent, colleague):
    asked = approval_id(await refund(agent))
    (await approve(remit.admin, asked)).ok()

    (await colleague.post(f"/approvals/{asked}/deny")).ok()

    assert (await refund(agent)).refusal == (403, "approval_denied")


async def test_a_first_approver_who_is_demoted_meanwhile_is_replaced_by_the_next(remit, agent, colleague):
    asked = approval_id(await refund(agent))
    (await approve(colleague, asked)).ok()
    await demote(remit, colleague)

    next_one = (await approve(remit.admin, asked)).ok()

    assert (next_one["status"], next_one["first_approver"]) == ("pending", remit.admin.email)
    (await approve(await remit.admin.add_person("*"), asked)).ok()
    assert (await refund(agent)).status == 200


async def test_a_first_approver_who_is_demoted_before_the_call_no_longer_counts(remit, agent, colleague, upstream):
    asked = approval_id(await refund(agent))
    for person in (colleague, remit.admin):
        (await approve(person, asked)).ok()

    await demote(remit, colleague)

    assert ((await refund(agent)).refusal, upstream.seen) == (ASKS, [])


async def test_approving_ahead_takes_two_as_well(remit, agent, colleague):
    ahead, again = [await approve_ahead(remit.admin, agent) for _ in range(2)]
    assert (ahead["status"], ahead["token"], again["status"]) == ("pending", None, "pending")
    assert (await refund(agent)).refusal == ASKS

    (await approve(colleague, ahead["id"])).ok()

    assert [(await refund(agent)).status for _ in range(2)] == [200, 428]


@pytest.mark.parametrize("tightening", ["approvers: 2", "self_approval: false"])
async def test_an_approval_from_before_the_catalogue_was_tightened_is_not_spent(remit, agent, upstream, tightening):
    await remit.reload(CRM)
    assert (await remit.admin.approve(await refund(agent)))["status"] == "approved"

    await remit.reload(refunds_with(tightening))

    assert ((await refund(agent)).refusal, upstream.seen) == (ASKS, [])


async def test_a_first_approver_can_finish_alone_once_the_catalogue_asks_for_one(remit, agent):
    asked = approval_id(await refund(agent))
    (await approve(remit.admin, asked)).ok()
    await remit.reload(CRM)

    (await approve(remit.admin, asked)).ok()

    assert (await refund(agent)).status == 200


async def test_without_self_approval_an_owner_can_only_deny_whatever_they_hold(remit, agent, colleague):
    await remit.reload(refunds_with("self_approval: false"))
    asked, unwanted = [approval_id(await refund(agent, charge)) for charge in ("ch_1", "ch_2")]

    assert (await approve(remit.admin, asked)).refusal == NOT_AN_APPROVER
    ahead = {"tool": "crm_refund", "resource": "ch_1"}
    assert (await remit.admin.present("POST", f"{agent.path}/approvals", ahead)).refusal == NOT_AN_APPROVER
    (await remit.admin.post(f"/approvals/{unwanted}/deny")).ok()

    (await approve(colleague, asked)).ok()
    assert (await refund(agent)).status == 200
