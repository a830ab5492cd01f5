"""Asking a human, their answer, and spending it."""

import asyncio
from collections import Counter
from datetime import datetime, timedelta

from gateway.store import housekeeping, stored_requests
from tests.support.clients import Person, eventually
from tests.support.interleaving import change_in_progress, obstacle, together
from tests.support.refunds import ASKS, INVALID, approval_id, approve_ahead, approved_refund, lapse, refund, status_of
from tests.support.stack import CRM, Stack

TOO_MANY = (429, "too_many_approvals")
FULL = (429, "stored_requests_full")


async def shown(person, approval):
    return (await person.get(f"/approvals/{approval}")).ok()


def life(approval, since):
    """To the nearest minute."""
    span = datetime.fromisoformat(approval["expires_at"]) - datetime.fromisoformat(approval[since])
    return timedelta(minutes=round(span.total_seconds() / 60))


async def test_a_human_can_read_the_whole_request(remit, agent):
    asked = await agent.post("/crm/refunds?notify=1", {"charge": "ch_1", "why": "late"})

    approval = await shown(remit.admin, approval_id(asked))

    assert (approval["agent_key"], approval["tool"], approval["resource"]) == (agent.key, "crm_refund", "ch_1")
    request = approval["request"]
    assert (request["method"], request["target"]) == ("POST", "/refunds?notify=1")
    assert request["body"] == '{"charge": "ch_1", "why": "late"}'
    assert agent.token not in str(approval)


async def test_repeating_a_call_finds_the_same_request_however_it_is_spelled(remit, agent):
    first = approval_id(await refund(agent))
    retry = {"Content-Type": "application/json", "Idempotency-Key": "second-try"}

    respelled = await agent.post("/crm/refunds", data=b'{"amount":5,\n"charge":"ch_1"}', headers=retry)
    from_another_credential = await refund(await remit.admin.mint(agent))

    assert approval_id(respelled) == approval_id(from_another_credential) == first
    assert len((await remit.admin.get("/approvals")).ok()["items"]) == 1


async def test_a_request_waits_an_hour_or_as_its_tool_says_and_a_token_lasts_five_minutes(start_remit):
    remit = await start_remit(CRM.replace("record: [amount]", "approval_wait: 86400"))
    agent = await remit.admin.agent()
    deletion, slow = await agent.delete("/crm/contacts/7"), await refund(agent)

    assert life(await shown(remit.admin, approval_id(deletion)), "created_at") == timedelta(hours=1)
    assert life(await shown(remit.admin, approval_id(slow)), "created_at") == timedelta(days=1)
    assert life(await remit.admin.approve(slow), "answered_at") == timedelta(minutes=5)


async def test_an_agent_has_at_most_twenty_open_requests(remit, agent):
    asked = [approval_id(await refund(agent, amount=amount)) for amount in range(20)]

    assert (await refund(agent, amount=20)).refusal == TOO_MANY
    assert approval_id(await refund(agent, amount=0)) == asked[0]
    assert (await refund(await remit.admin.agent())).refusal == ASKS

    await lapse(remit, asked[0])
    assert (await refund(agent, amount=20)).refusal == ASKS


async def test_racing_over_two_nodes_opens_no_more_than_twenty(remit, start_remit, agent):
    callers = [agent, agent.through(await start_remit())] * 25

    replies = await together(callers[1], (refund(caller, amount=amount) for amount, caller in enumerate(callers)))

    assert Counter(reply.refusal for reply in replies) == {ASKS: 20, TOO_MANY: 30}
    assert len(await remit.sql("SELECT FROM approvals")) == 20


async def test_a_denial_is_final_and_answers_the_same_call_with_its_note_for_ten_minutes(remit, agent, upstream):
    asked = approval_id(await refund(agent))
    denial = (await remit.admin.post(f"/approvals/{asked}/deny", {"note": "Wrong customer."})).ok()
    assert (await remit.admin.present("POST", f"/approvals/{asked}/approve")).status == 409

    denied = await refund(agent)

    assert denied.refusal == (403, "approval_denied")
    assert "Wrong customer." in denied.json["message"]
    assert life(denial, "answered_at") == timedelta(minutes=10)
    assert (await refund(agent, amount=6)).refusal == ASKS
    await lapse(remit, asked)
    assert approval_id(await refund(agent)) != asked
    assert upstream.seen == []


async def test_approving_takes_presence_and_an_approver_who_holds_the_tools_permission(remit, agent):
    approve = f"/approvals/{approval_id(await refund(agent))}/approve"

    assert (await remit.admin.post(approve)).refusal == (403, "presence_required")
    assert (await remit.admin.post(approve, {"presence": {"password": "not the password"}})).status == 403
    for half_enough in ("approvals:decide", "billing:refund"):
        assert (await (await remit.admin.add_person(half_enough)).present("POST", approve)).status == 404

    assert (await refund(agent)).refusal == ASKS


async def test_an_approval_is_worthless_once_its_approver_has_lost_either_permission(remit, agent, upstream):
    for left in ("approvals:decide", "billing:refund"):
        approver = await remit.admin.add_person("approvals:decide", "billing:refund")
        approval = await approved_refund(approver, agent)

        (await remit.admin.patch(f"/roles/{approver.role}", {"permissions": [left]})).ok()

        assert (await refund(agent, headers={"Remit-Approval": approval["token"]})).refusal == INVALID
        assert approval_id(await refund(agent)) != approval["id"]
    assert upstream.seen == []


async def test_a_token_issued_ahead_covers_one_call_on_its_resource(remit, agent):
    await approve_ahead(remit.admin, agent, "ch_1")

    assert (await refund(agent, charge="ch_2")).refusal == ASKS
    allowed = await refund(agent, amount=999)

    assert (allowed.status, (await remit.admin.decision(allowed))["human_present"]) == (200, True)
    assert (await refund(agent, amount=999)).refusal == ASKS


async def test_without_a_template_a_token_issued_ahead_covers_no_added_arguments(remit, agent):
    await approve_ahead(remit.admin, agent, "/contacts/7", "crm_delete_contact")

    assert (await agent.delete("/crm/contacts/7?cascade=true")).refusal == ASKS
    assert (await agent.delete("/crm/contacts/7", json={"cascade": True})).refusal == ASKS
    assert (await agent.delete("/crm/contacts/7")).status == 200


async def test_a_named_token_must_be_known_unspent_and_unexpired(remit, agent, upstream):
    good, old = await approved_refund(remit.admin, agent), await approve_ahead(remit.admin, agent)
    await lapse(remit, old["id"])

    async def naming(token):
        return await refund(agent, headers={"Remit-Approval": token})

    assert [(await naming(token)).refusal for token in ("made-up", old["token"])] == [INVALID, INVALID]
    assert (await naming(good["token"])).status == 200
    assert (await naming(good["token"])).refusal == INVALID
    (seen,) = upstream.seen
    assert "Remit-Approval" not in seen.headers


async def test_a_refusal_by_another_check_spends_nothing(remit, agent):
    approval = await approved_refund(remit.admin, agent)
    read_only = await remit.admin.mint(agent, writes_enabled=False)

    refused = await refund(read_only, headers={"Remit-Approval": approval["token"]})

    assert (refused.refusal, (await remit.admin.decision(refused))["human_present"]) == ((403, "writes_off"), False)
    assert (await refund(agent)).status == 200


async def test_a_caller_that_hung_up_before_the_decision_spends_nothing(remit, agent, upstream):
    approval = await approved_refund(remit.admin, agent)

    async with obstacle(remit, "LOCK TABLE redirects") as reading_of_facts:
        await hang_up_at(remit, reading_of_facts, refund(agent))

    await eventually(lambda: remit.sql("SELECT 1 FROM trail WHERE kind = 'decision' OFFSET 1"))
    assert await status_of(remit.admin, approval["id"]) == "approved"
    assert upstream.seen == []


async def hang_up_at(remit, hindrance, request):
    call = await hindrance.run_into(request)
    call.cancel()
    await asyncio.wait([call])
    await remit.stranger.get("/")  # by its answer, the gateway has seen the connection close


async def test_a_caller_that_hung_up_while_the_write_waited_spends_nothing(remit, agent, upstream):
    await approved_refund(remit.admin, agent)

    async with change_in_progress(remit) as change:
        await hang_up_at(remit, change, refund(agent))
        await change.outlast(await change.connection.fetchval("SELECT clock_timestamp() + interval '250 ms'"))

    await eventually(lambda: remit.sql("SELECT 1 FROM trail WHERE kind = 'decision' OFFSET 1"))
    assert ((await refund(agent)).status, len(upstream.seen)) == (200, 1)


async def test_an_approval_spent_as_its_caller_hung_up_is_not_said_to_have_run(remit, agent, upstream):
    approval = await approved_refund(remit.admin, agent)

    async with obstacle(remit, "SELECT FROM approvals FOR UPDATE") as past_the_last_check:
        await hang_up_at(remit, past_the_last_check, refund(agent))

    ((state,),) = await eventually(lambda: remit.sql("SELECT detail ->> 'state' FROM trail WHERE kind = 'outcome'"))
    assert (state, await status_of(remit.admin, approval["id"]), upstream.seen) == ("not_forwarded", "spent", [])
    assert (await shown(remit.admin, approval_id(await refund(agent))))["earlier_runs"] == []


async def test_stored_requests_are_capped_for_an_agent_and_for_its_organization(remit, agent, monkeypatch):
    caps = {"AGENT_BYTES": 25_000, "ORGANIZATION_BYTES": 45_000, "RESERVED_BYTES": 12_000, "LITTLE_BYTES": 5000}
    for name, value in caps.items():
        monkeypatch.setattr(stored_requests, name, value)

    def large(caller, charge):
        return caller.post("/crm/refunds", {"charge": charge, "why": "x" * 10_000})

    first, _, refused = [await large(agent, charge) for charge in "abc"]
    recorded = await remit.admin.decision(refused)
    assert (refused.refusal, recorded["reason"], recorded["approval_id"]) == (FULL, FULL[1], None)
    assert "An agent's may take" in refused.json["message"]

    others = [await remit.admin.agent() for _ in range(3)]
    async with obstacle(remit, "SELECT FROM workloads FOR UPDATE") as insert:  # each has seen room by then
        racing = asyncio.gather(*(large(other, "d") for other in others))

        async def all_wait():
            return await insert.connection.fetchval("SELECT count(*) >= 3 FROM pg_locks WHERE NOT granted")

        await eventually(all_wait)
    assert Counter(reply.refusal for reply in await racing) == {ASKS: 1, FULL: 2}
    assert len(await remit.sql("SELECT FROM stored_requests")) == 3
    assert (await refund(await remit.admin.agent())).refusal == ASKS

    assert "x" * 10_000 in (await shown(remit.admin, approval_id(first)))["request"]["body"]
    await lapse(remit, approval_id(first))
    assert (await large(agent, "a")).refusal == ASKS


async def test_a_call_that_already_ran_needs_a_new_approval_which_says_so(remit, agent):
    first = await approved_refund(remit.admin, agent)
    ran = await refund(agent)
    await remit.admin.outcome(ran)

    again, changed = approval_id(await refund(agent)), approval_id(await refund(agent, amount=6))

    assert len({first["id"], again, changed}) == 3
    (run,) = (await shown(remit.admin, again))["earlier_runs"]
    assert (run["decision_id"], run["state"], run["status"]) == (ran.decision_id, "complete", 200)
    assert (await shown(remit.admin, changed))["earlier_runs"] == []


async def test_a_request_can_still_be_approved_after_a_restart(tmp_path, database_url, upstream, start_remit):
    async with Stack.started(tmp_path, database_url, CRM, upstream.url) as before:
        agent = await before.admin.agent()
        asked = await refund(agent)

    after = await start_remit()
    await Person(after.http, after.admin_url, after.agents_url, before.admin.token).approve(asked)

    assert (await refund(agent.through(after))).status == 200


async def test_a_stored_request_is_purged_after_thirty_days_and_its_records_stay(remit, agent):
    old, recent = await approved_refund(remit.admin, agent), approval_id(await refund(agent, amount=6))
    await remit.sql("UPDATE stored_requests SET stored_at = now() - interval '29 days'")
    await remit.sql(
        "UPDATE stored_requests SET stored_at = now() - interval '30 days' WHERE digest = $1", old["digest"]
    )

    await housekeeping.purge(remit.gateway.database)

    assert (await remit.admin.get(f"/approvals/{old['id']}")).ok()["request"] is None
    assert (await remit.admin.get(f"/approvals/{recent}")).ok()["request"]
    assert (await remit.admin.get(f"/decisions/{old['id']}")).ok()["verdict"] == "step_up"
