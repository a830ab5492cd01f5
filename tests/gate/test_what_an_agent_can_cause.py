"""An agent cannot slip a field past the gate, keep a refusal off the record, or cause work out of proportion."""

import asyncio

from tests.support.stack import CRM

FORM = "application/x-www-form-urlencoded"
TWO_FACED = '{"charge":"ch_other","x":"&charge=ch_1&"}'


async def test_an_approval_ahead_is_not_spent_on_a_body_that_has_a_second_reading(remit, agent, upstream):
    (await remit.admin.present("POST", f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_1"})).ok()
    part = 'Content-Disposition: form-data; name="charge"\r\nContent-Type: text/plain; charset=utf-16le'

    for kind, body in (
        (FORM, TWO_FACED.encode()),
        (FORM, TWO_FACED.encode("utf-8-sig")),
        (FORM, TWO_FACED.encode("utf-16")),
        (FORM, f"[{TWO_FACED}]".encode()),
        (FORM, f"/*=*/{TWO_FACED}".encode()),
        (FORM, b"{charge:'ch_other',x:'&charge=ch_1&'}"),
        (f"{FORM}; charset=iso-8859-1", b"charge=ch_1&amount=%C3%A9"),
        ("multipart/form-data; boundary=b", f"--b\r\n{part}\r\n\r\nch_1\r\n--b--".encode()),
    ):
        reply = await agent.post("/crm/refunds", data=body, headers={"Content-Type": kind})
        assert reply.refusal == (400, "ambiguous_request"), body

    assert upstream.seen == []
    plain = {"Content-Type": f"{FORM}; charset=iso-8859-1"}
    assert (await agent.post("/crm/refunds", data=b"charge=ch_1&note=%E9", headers=plain)).status == 200


async def test_churning_sessions_does_not_keep_an_undeclared_call_from_quarantining(remit, agent):
    async def churn():
        while (opened := await agent.post("/_remit/sessions", {"purpose": "again"})).status == 201:
            await agent.delete(f"/_remit/sessions/{opened.json['id']}")

    churning = asyncio.gather(*(churn() for _ in range(12)))
    await agent.get("/crm/contacts")
    try:
        assert (await agent.get("/crm/export")).refusal == (403, "tool_undeclared")
    finally:
        await remit.admin.delete(agent.path)
        await churning


async def test_no_more_requests_are_stored_than_humans_are_asked_about(remit, agent):
    replies = await asyncio.gather(*(agent.post("/crm/refunds", {"charge": f"ch_{n}"}) for n in range(50)))

    assert sorted(reply.status for reply in replies) == [428] * 20 + [429] * 30
    assert len(await remit.sql("SELECT FROM stored_requests")) == 20


async def test_a_stopped_agents_large_body_is_not_read(remit, agent):
    (await remit.admin.delete(agent.path)).ok()
    asked_for = []

    async def body():
        asked_for.append(True)
        yield b"a=b"

    reply = await agent.patch("/crm/contacts/7", data=body(), headers={"Content-Type": FORM}, expect100=True)

    assert (reply.refusal, asked_for) == ((401, "agent_revoked"), [])
    assert (await remit.admin.decision(reply))["tool"] == "crm_update_contact"


async def test_a_write_that_still_waits_for_its_connection_is_cut_by_the_kill_switch(start_remit):
    dialled = asyncio.Queue()
    async with await asyncio.start_server(lambda _, writer: dialled.put_nowait(writer), "127.0.0.1", 0) as silent:
        remit = await start_remit(CRM.replace("UPSTREAM", f"https://127.0.0.1:{silent.sockets[0].getsockname()[1]}"))
        agent = await remit.admin.agent()
        call = asyncio.create_task(agent.patch("/crm/contacts/7", {"name": "x"}))
        handshake = await dialled.get()

        (await remit.admin.delete(agent.path)).ok()

        assert (await call).refusal == (401, "agent_revoked")
        assert (await remit.admin.outcome(call.result()))["state"] == "not_forwarded"
        handshake.close()


async def test_a_password_in_a_whole_url_is_not_recorded(remit, agent):
    reader, writer = await asyncio.open_connection("127.0.0.1", remit.gateway.ports["agents"])
    head = f"GET http://user:hunter2@localhost/crm/contacts HTTP/1.0\r\nAuthorization: Bearer {agent.token}\r\n\r\n"
    writer.write(head.encode())
    assert b"ambiguous_request" in await reader.read()
    writer.close()

    (decision,) = (await remit.admin.get("/decisions")).ok()["items"]
    assert (decision["resource"], "hunter2" in str(decision)) == ("/crm/contacts", False)
