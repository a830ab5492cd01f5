"""Whichever part of a refusal an SDK shows, a model can act on it."""

from tests.support.wire import exchange, head


async def test_the_approval_link_is_in_every_part_that_an_sdk_might_show(remit, agent):
    reply = await agent.delete("/crm/contacts/7")

    body, approval = reply.json, reply.json["approval"]
    assert set(approval) == {"id", "url", "expires_at"}
    assert approval["url"] == f"{remit.gateway.admin_url}/approvals/{approval['id']}"
    for shown in (body["error"], body["message"], *body["errorMessages"], reply.phrase):
        assert approval["url"] in shown


async def test_refusals_share_one_shape_and_invite_no_retry(remit, agent):
    reader = await remit.admin.agent(writes_enabled=False)

    for reply, expected in [
        (await agent.get("/crm/contacts?sudo=x"), (400, "param_refused", "deny")),
        (await agent.get("/crm/debug/vars"), (403, "route_refused", "deny")),
        (await agent.get("/nowhere"), (404, "unknown_upstream", "deny")),
        (await agent.delete("/crm/contacts/7"), (428, "approval_required", "step_up")),
        (await agent.get("/crm/export"), (403, "tool_undeclared", "quarantine")),
        (await reader.put("/crm/files/a"), (403, "writes_off", "deny")),
    ]:
        body = reply.json
        assert (*reply.refusal, body["verdict"]) == expected
        assert (reply.phrase, body["errorMessages"]) == (body["error"], [body["message"]])
        assert body["decision_id"] == reply.decision_id
        retry = [reply.headers.get(name) for name in ("X-Should-Retry", "Stripe-Should-Retry", "Retry-After")]
        assert retry == ["false", "false", None]
    assert body["error"] == "writes are off for this credential"


async def test_a_request_that_is_not_http_is_refused_in_the_same_shape_and_not_quoted(remit, agent):
    for request in [
        head("GET /crm/contacts", token=f"{agent.token}\x01"),
        head("GET /crm/contacts", token=agent.token + "x" * 9000),
        head("GET /crm/contacts/\xc3\xa9", token=agent.token),
        head("PUT /crm/files/a", "Content-Length: 1", "Transfer-Encoding: chunked", token=agent.token),
    ]:
        reply = await exchange(remit.agents_url, request)
        assert reply.refusal == (400, "malformed_request")
        assert agent.token not in reply.body.decode()
