"""P5: what was checked is what is sent, and a request that two parsers could read differently is refused."""

import gzip

from tests.support.refunds import approve_ahead

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}

TWO_READINGS = {
    "a dot segment": ("PUT /crm/files/../export", {}, b""),
    "an encoded dot segment": ("PUT /crm/files/%2e%2E/export", {}, b""),
    "a dot segment encoded twice": ("PUT /crm/files/%252e%252e/export", {}, b""),
    "a backslash": ("GET /crm/contacts/7%5Cnotes", {}, b""),
    "an encoded slash": ("GET /crm/contacts/7%2Fnotes", {}, b""),
    "an empty segment": ("PUT /crm/files/a//b", {}, b""),
    "a method override": ("GET /crm/contacts/7", {"X-HTTP-Method-Override": "DELETE"}, b""),
    "a URL override": ("GET /crm/contacts/7", {"X-Original-URL": "/export"}, b""),
    "TRACE": ("TRACE /crm/contacts/7", {}, b""),
    "a repeated key": ("POST /crm/refunds", JSON, b'{"charge": "ch_1", "charge": "ch_2"}'),
    "a key in two letter cases": ("POST /crm/refunds", JSON, b'{"charge": "ch_1", "Charge": "ch_2"}'),
    "a repeated form field": ("POST /crm/refunds", FORM, b"charge=ch_1&charge=ch_2"),
    "a field in two places": ("POST /crm/refunds?charge=ch_2", JSON, b'{"charge": "ch_1"}'),
    "two JSON values": ("POST /crm/refunds", JSON, b'{"charge": "ch_1"} {"charge": "ch_2"}'),
    "JSON under another type": ("POST /crm/refunds", {"Content-Type": "image/png"}, b'{"charge": "ch_2"}'),
    "a compressed body": (
        "POST /crm/refunds",
        {**JSON, "Content-Encoding": "gzip"},
        gzip.compress(b'{"charge": "ch_2"}'),
    ),
}


async def test_the_path_and_query_go_out_as_they_came(agent, upstream):
    targets = [
        "/contacts/%41%7e",
        "/contacts/caf%c3%a9",
        "/contacts/a%3Fb%23c",
        "/contacts/100%2525",
        "/contacts/7/",
        "/contacts?q=a+b%20c%2Fd&q=%7e&flag&empty=",
    ]

    for target in targets:
        (await agent.get(f"/crm{target}")).ok()

    assert [seen.target for seen in upstream.seen] == [f"/v1{target}" for target in targets]


async def test_a_body_that_the_gate_has_read_goes_out_byte_for_byte(remit, agent, upstream):
    body = b'{ "amount":1.50e2,\n\t"charge" : "\\u0063h_1" }'
    await approve_ahead(remit.admin, agent, "ch_1")

    reply = await agent.post("/crm/refunds", data=body, headers=JSON)

    assert [seen.body for seen in upstream.seen] == [body]
    assert (await remit.admin.decision(reply))["resource"] == "ch_1"


async def test_a_request_with_two_readings_is_refused_even_where_one_is_approved(remit, agent, upstream):
    await approve_ahead(remit.admin, agent, "ch_1")

    refusals = {
        name: (await agent.request(*route.split(), headers=headers, data=body or None)).refusal
        for name, (route, headers, body) in TWO_READINGS.items()
    }

    assert refusals == dict.fromkeys(TWO_READINGS, (400, "ambiguous_request"))
    assert upstream.seen == []


async def test_a_path_that_a_laxer_router_would_give_to_another_tool_is_refused(start_remit, upstream):
    remit = await start_remit("""
        upstreams:
          crm:
            url: UPSTREAM
            tools:
              get_contact: {route: "GET /contacts/{id}"}
              export: {route: GET /contacts/export}
    """)
    agent = await remit.admin.agent(tools=["crm_get_contact"])

    for path in ("/crm/contacts/EXPORT", "/crm/contacts/export;v=1"):
        assert (await agent.get(path)).refusal == (400, "ambiguous_request"), path
    assert (await agent.get("/crm/contacts/%65xport")).refusal == (403, "tool_undeclared")
    assert upstream.seen == []
