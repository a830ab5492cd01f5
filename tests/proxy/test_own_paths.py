"""The paths under /_remit/."""

import asyncio
from uuid import uuid4


async def test_whoami_refuses_a_stopped_agent(remit, agent):
    assert (await agent.get("/_remit/whoami/")).ok()["agent_key"] == agent.key

    await remit.admin.patch(agent.path, {"status": "suspended"})
    assert (await agent.get("/_remit/whoami")).refusal == (403, "agent_suspended")
    await remit.admin.delete(agent.path)
    assert (await agent.get("/_remit/whoami")).status == 401


async def test_an_agent_opens_and_ends_its_own_sessions_only(remit, agent, upstream):
    mine = await remit.admin.mint(agent, purpose=None)
    assert (await mine.get("/crm/contacts")).refusal == (403, "session_required")

    opened = await mine.post("/_remit/sessions", {"purpose": "odd \0 \ud800 text", "ttl_seconds": 600})
    assert opened.status == 201
    assert opened.json["expires_at"]
    session = f"/_remit/sessions/{opened.json['id']}"
    assert (await (await remit.admin.agent()).delete(session)).refusal == (404, "not_found")
    (await mine.get("/crm/contacts")).ok()
    assert upstream.seen[0].headers["Remit-Session"] == opened.json["id"]

    (await mine.delete(session)).ok()
    assert (await mine.get("/crm/contacts")).refusal == (403, "session_ended")


async def test_a_bad_request_for_a_session_is_a_400_and_opens_none(remit, agent):
    bodies = [b"", b"{", b"[]", b"null", b"\xff", b'{"purpose": "a", "purpose": "b"}']
    bodies += [b'{"purpose": %s}' % purpose for purpose in (b"1", b'" "', b"null", b'"%s"' % (b"x" * 9999))]
    bodies += [b'{"purpose": "a", "%s": 1}' % name for name in (b"other", b"\\ud800")]
    lives = (b"0", b"-1", b"1.5", b"true", b'"1"', b"1e999", b"NaN", b"99999", b"9" * 5000)
    bodies += [b'{"purpose": "a", "ttl_seconds": %s}' % life for life in lives]

    for body in bodies:
        assert (await agent.post("/_remit/sessions", data=body)).status == 400, body[:60]
    for body in (b" " * 70_000, b"[" * 50_000):
        assert (await agent.post("/_remit/sessions", data=body)).refusal == (413, "too_large")
    assert len((await remit.admin.get(f"{agent.path}/sessions")).ok()["items"]) == 1


async def test_a_long_poll_ends_with_the_humans_answer(remit, agent):
    asked = await agent.delete("/crm/contacts/7")
    approval = f"/_remit/approvals/{asked.json['approval']['id']}"
    assert (await agent.get(f"{approval}?wait=0.01")).json["status"] == "pending"
    assert (await (await remit.admin.agent()).get(approval)).refusal == (404, "not_found")

    polled, _ = await asyncio.gather(agent.get(f"{approval}?wait=999999"), remit.admin.approve(asked))

    assert polled.json["status"] == "approved"


async def test_a_mistake_under_remit_is_refused_and_does_no_harm(agent):
    for wait in ("", "-1", "nan", "inf", "1e3", "%ff", "%D9%A1", "9" * 400):
        assert (await agent.get(f"/_remit/approvals/{uuid4()}?wait={wait}")).refusal == (400, "malformed_request")
    for method, path in [
        ("GET", ""),
        ("GET", "/approvals/7"),
        ("GET", f"/approvals/{uuid4()}"),
        ("POST", f"/approvals/{uuid4()}/approve"),
        ("DELETE", "/sessions/7"),
        ("DELETE", f"/sessions/{uuid4()}"),
        ("POST", "/whoami"),
    ]:
        assert (await agent.request(method, f"/_remit{path}")).status == 404, path

    assert (await agent.get("/crm/contacts")).status == 200
