"""What was checked is what is sent, and a request that could be read in two ways is not sent."""

import gzip

from aiohttp import web

from tests.support.wire import exchange, head

FILES = """
upstreams:
  files:
    url: UPSTREAM
    tools:
      anything: {route: "GET /{rest*}"}
      project: {route: "GET /projects/{id}"}
      mine: {route: GET /projects/mine}
    encoded_slashes: true
"""


async def test_the_base_path_is_kept_and_the_rest_is_sent_as_it_came(agent, upstream):
    targets = ["/contacts/", "/contacts/%7e%41", "/contacts/%FF%00", "/contacts/a;b", "/contacts?q=%2f+%zz&&q=[]|"]

    for target in targets:
        (await agent.get(f"/crm{target}")).ok()

    assert [seen.target for seen in upstream.seen] == [f"/v1{target}" for target in targets]


async def test_the_narrowest_route_wins_and_an_encoded_slash_stays_in_its_segment(start_remit, upstream):
    remit = await start_remit(FILES)
    agent = await remit.admin.agent(["files_anything", "files_project", "files_mine"], ["files:read"])

    for path, tool in [
        ("/projects/team%2Fapp", "files_project"),
        ("/projects/team/app", "files_anything"),
        ("/projects/mine", "files_mine"),
        ("/", "files_anything"),
    ]:
        reply = await agent.get(f"/files{path}")
        assert ((await remit.admin.decision(reply))["tool"], upstream.seen[-1].target) == (tool, path)


async def test_an_ambiguous_or_malformed_request_is_recorded_and_not_sent(remit, agent, upstream):
    paths = ["../export", "%2e%2E", "%252e%252e", "a%2Fb", "a\\b", "a%5Cb", "/7", "7?_method=DELETE"]
    ambiguous = [(f"GET /crm/contacts/{path}",) for path in paths]
    ambiguous += [("TRACE /crm/contacts",), ("OPTIONS *",), (f"GET {upstream.url}/crm/contacts",)]
    ambiguous += [
        ("GET /crm/contacts", *headers)
        for headers in [
            ["X-HTTP-Method-Override: DELETE"],
            ["X-Original-URL: /export"],
            ["Accept: \xff"],
            ["Remit-Wait: 1", "Remit-Wait: 2"],
            ["Transfer-Encoding: gzip, chunked"],
        ]
    ]
    malformed = [
        ("GET /crm/contacts", *headers)
        for headers in [["Remit-Wait: nan"], ["Remit-Session: \xff"], ["Upgrade: websocket", "Connection: upgrade"]]
    ]

    for requests, reason in ((ambiguous, "ambiguous_request"), (malformed, "malformed_request")):
        for request in requests:
            reply = await exchange(remit.agents_url, head(*request, token=agent.token))
            assert reply.refusal == (400, reason), request
            assert (await remit.admin.decision(reply))["reason"] == reason
    assert upstream.seen == []
    assert (await agent.get("/crm/contacts")).status == 200


async def test_a_body_that_could_be_read_in_two_ways_is_not_sent(agent, upstream):
    for body, headers in [
        (b'{"a": 1, "a": 2}', {}),
        (b'{"name": "checked", "Name": "run"}', {}),
        (b'{"a": ', {}),
        (gzip.compress(b"{}"), {"Content-Encoding": "gzip"}),
    ]:
        reply = await agent.patch("/crm/contacts/7", data=body, headers={"Content-Type": "application/json", **headers})
        assert reply.refusal == (400, "ambiguous_request"), body[:40]
    assert upstream.seen == []


async def test_odd_bytes_in_a_request_are_never_a_server_error(remit, agent):
    for request in [
        ("GET /",),
        ("GET //",),
        ("GET /%00%ff/%ed%a0%80",),
        ("GET /crm/contacts?%ff=%ff",),
        ("GET /crm/contacts#a",),
        ("GET /_remit/%ff",),
        ("GET /crm/contacts", "Remit-Approval: \xff"),
        ("DELETE /crm/contacts/7", "Remit-Approval: \xff"),
        ("DELETE /crm/contacts/%00%ff", "Accept: \xc3\xa9"),
        ("GET /crm/contacts", "Expect: \xff"),
        ("GET /crm/contacts", "X-Forwarded-For: \xff"),
        ("GET /crm/contacts", "X-Api-Key: \xff"),
        ("PUT /crm/files/a", "Content-Type: \xff", "Content-Length: 1"),
        (f"CONNECT {remit.agents_url.removeprefix('http://')}",),
    ]:
        reply = await exchange(remit.agents_url, head(*request, token=agent.token))
        assert reply.status < 500, request


def redirect(upstream, status, location):
    async def respond(request):
        return web.Response(status=status, headers={"Location": location})

    upstream.respond = respond


async def test_a_redirect_is_passed_on_naming_the_gateway(remit, agent, upstream):
    for location, expected in [
        (f"{upstream.url}/v1/contacts/8?a=%2F", f"{remit.agents_url}/crm/contacts/8?a=%2F"),
        ("8", f"{remit.agents_url}/crm/contacts/8"),
        ("/login", f"{remit.agents_url}/_remit/elsewhere"),
        (f"{remit.metrics_url}/healthz", f"{remit.metrics_url}/healthz"),
    ]:
        redirect(upstream, 301, location)
        reply = await agent.get("/crm/contacts/7")
        assert (reply.status, reply.headers["Location"]) == (301, expected)
    assert len(upstream.seen) == 4


async def test_links_name_the_public_url_when_the_file_has_one(start_with, upstream):
    _, agent = await start_with(top="public_url: {agents: 'https://tools.example.com'}")
    redirect(upstream, 302, "/v1/contacts/8")

    assert (await agent.get("/crm/contacts/7")).headers["Location"] == "https://tools.example.com/crm/contacts/8"


async def test_following_a_redirect_to_an_undeclared_tool_is_only_denied(remit, agent, upstream):
    for location in ("/v1/export", "/v1/no%20such/place/?a=b", "/v1", "/login"):
        redirect(upstream, 307, location)
        onward = (await agent.get("/crm/contacts/7")).headers["Location"]
        assert (await agent.get(onward.removeprefix(remit.agents_url))).json["verdict"] == "deny", location

    assert (await agent.get("/crm/never/offered")).refusal == (403, "tool_undeclared")
