"""Which headers cross the gateway, in each direction."""

from aiohttp import web

from tests.support.stack import CRM, UPSTREAM_SECRET
from tests.support.wire import exchange, head


def answer_with(upstream, headers):
    async def respond(request):
        return web.Response(headers=headers)

    upstream.respond = respond


async def test_the_upstream_gets_standard_headers_and_a_verified_identity_and_no_more(remit, agent, upstream):
    passed = ["Accept: a/b", "accept: c/d", "If-None-Match: x", "Idempotency-Key: k", "X-Stainless-Lang: py"]
    dropped = ["Cookie: a=b", "X-Forwarded-For: 192.0.2.1", "Via: lb", "TE: trailers", "Proxy-Authorization: x"]
    dropped += ["Connection: Pragma, Remit-Agent", "Pragma: one-hop"]
    forged = [f"{name}: forged" for name in ("Remit-Agent", "remit-delegator", "REMIT-DECISION", "Remit-Organization")]

    reply = await exchange(remit.agents_url, head("GET /crm/contacts", *passed, *dropped, *forged, token=agent.token))

    assert sorted(f"{name}: {value}" for name, value in upstream.seen[0].headers.items()) == [
        "Accept: a/b",
        "Accept: c/d",
        f"Authorization: Bearer {UPSTREAM_SECRET}",
        f"Host: {upstream.url.removeprefix('http://')}",
        "Idempotency-Key: k",
        "If-None-Match: x",
        f"Remit-Agent: {agent.key}",
        f"Remit-Decision: {reply.decision_id}",
        f"Remit-Delegator: {remit.admin.email}",
        "Remit-Organization: default",
        f"Remit-Session: {agent.credential['session']['id']}",
        "X-Stainless-Lang: py",
    ]


async def test_any_other_header_is_refused_by_name_until_it_is_listed(start_with, upstream):
    _, agent = await start_with("pass_headers: [X-Region]", "drop_headers: [X-Noise]")

    for name in ("Sudo", "Stripe-Account", "Remit_Agent"):
        reply = await agent.get("/crm/contacts", headers={name: "x"})
        assert reply.refusal == (400, "header_refused")
        assert name in reply.json["message"]
    (await agent.get("/crm/contacts", headers={"X-Region": "eu", "X-Noise": "x"})).ok()

    (seen,) = upstream.seen
    assert (seen.headers["X-Region"], seen.headers.get("X-Noise")) == ("eu", None)


async def test_an_upstream_with_no_secret_sees_no_authorization(start_remit, upstream):
    secret = f"    headers:\n      Authorization: Bearer {UPSTREAM_SECRET}\n"
    agent = await (await start_remit(CRM.replace(secret, ""))).admin.agent()

    (await agent.get("/crm/contacts")).ok()

    assert "Authorization" not in upstream.seen[0].headers


async def test_the_agent_gets_the_replys_headers_less_cookies_and_those_of_one_hop_or_of_remit(remit, agent, upstream):
    hidden = {"Set-Cookie": "a=b", "Keep-Alive": "timeout=5", "X-Hop": "1", "Remit-Agent": "forged"}
    kept = [("X-Rate", "1"), ("X-Rate", "2")]
    answer_with(upstream, [*hidden.items(), *kept, ("Connection", "X-Hop"), ("Remit-Decision", "forged")])

    reply = await agent.get("/crm/contacts")

    assert [name for name in hidden if name in reply.headers] == []
    assert reply.headers.getall("X-Rate") == ["1", "2"]
    assert reply.headers.getall("Remit-Decision") == [(await remit.admin.decision(reply))["id"]]


async def test_cookies_pass_when_listed_and_are_never_kept_for_the_next_caller(start_with, upstream):
    by_name = upstream.url.replace("127.0.0.1", "localhost")  # a cookie jar ignores a bare address
    _, agent = await start_with("pass_headers: [Cookie, Set-Cookie]", url=by_name)
    answer_with(upstream, {"Set-Cookie": "session=first; Path=/"})

    first = await agent.get("/crm/contacts", headers={"Cookie": "mine=1"})
    await agent.get("/crm/contacts")

    assert first.headers["Set-Cookie"] == "session=first; Path=/"
    assert [seen.headers.get("Cookie") for seen in upstream.seen] == ["mine=1", None]


async def test_x_forwarded_for_is_believed_only_from_a_trusted_proxy(start_with, start_remit):
    remit, agent = await start_with()
    behind_a_proxy = agent.through(await start_remit(f"trusted_proxies: [127.0.0.0/8]\n{CRM}"))

    for caller, claimed, source in [
        (agent, "192.0.2.1", "127.0.0.1"),
        (behind_a_proxy, "192.0.2.1", "192.0.2.1"),
        (behind_a_proxy, "192.0.2.1, 192.0.2.2, 127.0.0.9", "192.0.2.2"),
        (behind_a_proxy, "nonsense", "127.0.0.1"),
    ]:
        reply = await caller.get("/crm/contacts", headers={"X-Forwarded-For": claimed})
        assert (await remit.admin.decision(reply))["call"]["source"] == source, claimed
