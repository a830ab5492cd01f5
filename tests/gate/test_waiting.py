"""Waiting for a human: long polling, `Remit-Wait`, and a tool's `hold`."""

import asyncio
from collections import Counter

from tests.support.clients import eventually
from tests.support.refunds import ASKS, INVALID, approval_id, lapse, refund, status_of
from tests.support.stack import CRM

WAIT = {"Remit-Wait": "50"}


async def held(remit, call):
    """The task of a call that is now being held, and the id of its request."""
    task = asyncio.create_task(call)
    ((asked,),) = await eventually(lambda: remit.sql("SELECT id::text FROM approvals WHERE status = 'pending'"))
    return task, asked


async def approve(person, approval):
    (await person.present("POST", f"/approvals/{approval}/approve")).ok()


async def test_a_long_poll_on_another_node_ends_with_the_answer_and_runs_nothing(remit, start_remit, agent, upstream):
    elsewhere = agent.through(await start_remit())
    asked = approval_id(await refund(agent))
    poll = asyncio.create_task(elsewhere.get(f"/_remit/approvals/{asked}?wait=50"))
    assert (await elsewhere.get(f"/_remit/approvals/{asked}?wait=0.1")).ok()["status"] == "pending"
    assert not poll.done()

    await approve(remit.admin, asked)

    assert ((await poll).ok()["status"], upstream.seen) == ("approved", [])
    (await refund(agent)).ok()
    assert (await agent.get(f"/_remit/approvals/{asked}")).ok()["status"] == "spent"


async def test_an_agent_cannot_poll_anothers_request(remit, agent):
    asked = approval_id(await refund(agent))

    assert (await (await remit.admin.agent()).get(f"/_remit/approvals/{asked}")).status == 404


async def test_when_nobody_answers_the_agent_learns_that_the_call_expired_and_did_not_run(remit, agent, upstream):
    call, asked = await held(remit, refund(agent, headers=WAIT))
    poll = asyncio.create_task(agent.get(f"/_remit/approvals/{asked}?wait=50"))

    await lapse(remit, asked)

    assert (await poll).ok()["status"] == "expired"
    repeated = await refund(agent)
    for reply in (await poll, await call, repeated):
        assert "expired" in reply.json["message"]
        assert "did not run" in reply.json["message"]
    assert approval_id(repeated) != asked
    assert (await remit.admin.present("POST", f"/approvals/{asked}/approve")).status == 409
    assert upstream.seen == []


async def test_a_held_call_runs_when_it_is_approved(remit, agent, upstream):
    call, asked = await held(remit, refund(agent, headers=WAIT))

    await approve(remit.admin, asked)

    assert (await call).status == 200
    assert [seen.body for seen in upstream.seen] == [b'{"charge": "ch_1", "amount": 5}']


async def test_a_held_call_gets_the_denial(remit, agent):
    call, asked = await held(remit, refund(agent, headers=WAIT))

    (await remit.admin.post(f"/approvals/{asked}/deny", {"note": "Not today."})).ok()

    assert (await call).refusal == (403, "approval_denied")
    assert "Not today." in (await call).json["message"]


async def test_a_hold_that_runs_out_leaves_the_request_open(remit, agent):
    asked = approval_id(await refund(agent, headers={"Remit-Wait": "0.1"}))

    assert await status_of(remit.admin, asked) == "pending"


async def test_a_tools_hold_is_the_default_and_the_header_overrides_it(start_remit):
    remit = await start_remit(CRM.replace("record: [amount]", "hold: 3600"))
    agent = await remit.admin.agent()
    call, asked = await held(remit, refund(agent))

    assert (await refund(agent, headers={"Remit-Wait": "0"})).refusal == ASKS
    await approve(remit.admin, asked)

    assert (await call).status == 200


async def test_a_held_call_is_judged_afresh_after_the_wait(remit, agent, upstream):
    call, asked = await held(remit, refund(agent, headers=WAIT))
    (await remit.admin.put(f"{agent.path}/delegation", {"delegation": []})).ok()

    await approve(remit.admin, asked)

    assert (await call).refusal == (403, "not_delegated")
    assert (await status_of(remit.admin, asked), upstream.seen) == ("approved", [])


async def test_of_many_held_copies_of_a_call_one_runs_and_none_asks_again(remit, agent, upstream):
    calls = asyncio.gather(*(refund(agent, headers=WAIT) for _ in range(20)))
    await eventually(lambda: remit.sql("SELECT 1 FROM trail WHERE verdict = 'step_up' OFFSET 19"))
    ((asked,),) = await remit.sql("SELECT id FROM approvals")

    await approve(remit.admin, asked)

    assert Counter(reply.refusal for reply in await calls) == {(200, None): 1, INVALID: 19}
    assert (len(upstream.seen), len(await remit.sql("SELECT FROM approvals"))) == (1, 1)


async def test_a_caller_that_gave_up_waiting_leaves_the_approval_for_its_next_try(remit, agent, upstream):
    call, asked = await held(remit, refund(agent, headers=WAIT))
    poll = asyncio.create_task(agent.get(f"/_remit/approvals/{asked}?wait=50"))
    call.cancel()

    await approve(remit.admin, asked)
    await poll  # the held call would have woken with it

    retried = await refund(agent)
    assert [seen.headers["Remit-Decision"] for seen in upstream.seen] == [retried.decision_id]
