"""Which session a call belongs to, and what happens when that is not a live one of its own."""

from datetime import datetime
from uuid import uuid4

CONTACT = "/crm/contacts/7"


async def open_session(agent, **options):
    reply = await agent.post("/_remit/sessions", {"purpose": "another run", **options})
    assert reply.status == 201
    return reply.json


def within(session):
    return {"Remit-Session": session["id"]}


async def test_a_credential_without_a_session_must_open_one(remit, upstream):
    agent = await remit.admin.agent(purpose=None)
    assert (await agent.get(CONTACT)).refusal == (403, "session_required")

    session = await open_session(agent)

    (await agent.get(CONTACT)).ok()
    assert [seen.headers["Remit-Session"] for seen in upstream.seen] == [session["id"]]


async def test_a_call_uses_the_session_it_names_or_else_its_credentials_newest(remit, agent, upstream):
    first, newest = agent.credential["session"], await open_session(agent)
    of_another_credential = (await remit.admin.mint(agent)).credential["session"]

    for headers in ({}, within(first), within(of_another_credential)):
        (await agent.get(CONTACT, headers=headers)).ok()

    used = [seen.headers["Remit-Session"] for seen in upstream.seen]
    assert used == [newest["id"], first["id"], of_another_credential["id"]]


async def test_ending_the_newest_session_does_not_fall_back_to_an_older_one(agent):
    newest = await open_session(agent)

    (await agent.delete(f"/_remit/sessions/{newest['id']}")).ok()

    assert (await agent.get(CONTACT)).refusal == (403, "session_ended")
    assert (await agent.get(CONTACT, headers=within(agent.credential["session"]))).status == 200


async def test_an_expired_session_is_denied_and_a_new_one_can_be_opened(remit, agent):
    await remit.sql("UPDATE sessions SET expires_at = now()")
    assert (await agent.get(CONTACT)).refusal == (403, "session_expired")

    await open_session(agent)

    assert (await agent.get(CONTACT)).status == 200


async def test_a_session_outlives_neither_four_hours_nor_its_credential(remit):
    agent = await remit.admin.agent(ttl_seconds=600)

    session = await open_session(agent, ttl_seconds=3600)
    too_long = await agent.post("/_remit/sessions", {"purpose": "all day", "ttl_seconds": 4 * 3600 + 1})

    assert datetime.fromisoformat(session["expires_at"]) == datetime.fromisoformat(agent.credential["expires_at"])
    assert too_long.refusal == (400, "malformed_request")


async def test_any_well_formed_session_that_is_not_its_own_quarantines(remit, agent, upstream):
    for foreign in (agent.credential["session"], {"id": str(uuid4())}):
        intruder = await remit.admin.agent()

        assert (await intruder.get(CONTACT, headers=within(foreign))).refusal == (403, "session_foreign")
        assert (await intruder.get(CONTACT)).refusal == (403, "agent_quarantined")

    assert upstream.seen == []


async def test_a_slip_in_writing_the_session_does_not_quarantine(agent):
    assert (await agent.get(CONTACT, headers={"Remit-Session": "undefined"})).refusal == (400, "malformed_request")

    in_capitals = {"Remit-Session": agent.credential["session"]["id"].upper()}
    assert (await agent.get(CONTACT, headers=in_capitals)).status == 200
