"""From a 401 to a first call."""

import asyncio

import mcp
import pytest
from mcp.client.oauth import BrowserAuth

from tests.support.mcp_wire import RawClient
from tests.support.personal import GRANT, Company, file_with, identity
from tests.support.stack import ADMIN_EMAIL

METADATA = "/.well-known/oauth-protected-resource"


@pytest.mark.parametrize(("path", "name", "mode"), [("", "files_read", "auto"), ("/files", "read", "legacy")])
async def test_the_official_sdk_finds_the_provider_and_calls_as_its_personal_agent(company, path, name, mode):
    company.provider.signed_in, browsing = ADMIN_EMAIL, []

    async def browse(url):
        async with company.remit.http.get(url) as page:
            assert page.ok, await page.text()

    async def open_url(url):
        browsing.append(asyncio.create_task(browse(url)))
        return True

    auth = BrowserAuth("notebook", open_url=open_url)
    async with asyncio.timeout(30), mcp.Client(company.mcp_url + path, mode=mode, auth=auth, cache=None) as client:
        assert (await client.call_tool(name, {})).content[0].text == "done"
    await asyncio.gather(*browsing)

    (call,), (token,) = company.server.calls, company.provider.issued
    assert call.headers["Remit-Agent"] == f"user:{company.admin.id}"
    assert call.headers["Remit-Delegator"] == ADMIN_EMAIL
    assert not any(token in f"{seen.headers}{seen.body}" for seen in company.server.seen)


async def test_a_401_points_to_metadata_that_names_the_provider(company):
    stranger, base = company.remit.stranger, company.remit.gateway.agents_url
    for path in ("/mcp", "/mcp/files", "/mcp/no-such-upstream"):
        refused = await RawClient(stranger, path=path).request("tools/list")
        assert refused.headers["WWW-Authenticate"].endswith(f'resource_metadata="{base}{METADATA}{path}"')
        metadata = (await stranger.get(METADATA + path)).ok()
        assert (metadata["resource"], metadata["authorization_servers"]) == (base + path, [company.provider.issuer])
    assert (await stranger.get(METADATA)).ok()["resource"] == company.mcp_url
    assert (await stranger.get(f"{METADATA}/crm")).status == 404
    assert company.provider.asked == []


async def test_with_no_provider_nothing_is_published(remit):
    for path in (METADATA, f"{METADATA}/mcp", "/.well-known/jwks.json"):
        assert (await remit.stranger.get(path)).status == 404
    refused = await RawClient(remit.stranger).request("tools/list")
    assert refused.headers["WWW-Authenticate"] == 'Bearer realm="Remit"'


async def test_fifty_racing_first_calls_on_two_nodes_make_one_agent(start_remit, provider, server):
    more = "public_url: {agents: 'https://tools.example.com'}"
    file = file_with(server, identity(provider, GRANT), more=more)
    nodes = [await start_remit(file), await start_remit(file)]
    company = Company(nodes[0], provider, server)
    tokens = [company.token() for _ in range(5)]

    answers = await asyncio.gather(*(company.read(tokens[n % 5], node=nodes[n % 2]) for n in range(50)))

    assert {answer.text for answer in answers} == {"done"}
    assert [await company.count(table) for table in ("workloads", "credentials", "sessions")] == [1, 5, 5]
    assert await company.count("trail WHERE reason = 'agent_registered'") == 1


async def test_by_default_a_personal_agent_has_nothing_and_writes_are_off(company):
    assert (await company.client().call("files_write")).reason == "writes_off"
    await company.remit.reload(file_with(company.server, identity(company.provider, GRANT, "  writes: true")))
    assert (await company.client().call("files_write")).text == "done"

    await company.remit.reload(file_with(company.server, identity(company.provider)))
    person = await company.admin.add_person("*")
    assert await company.client(company.token(person.email)).tools() == {}
    agent = (await person.get(f"/agents/user:{person.id}")).ok()
    assert (agent["tools"], agent["delegation"]) == ([], [])


async def test_a_newcomer_is_created_only_where_the_file_allows_and_may_do_nothing(company):
    token = company.token("new@example.com")
    assert (await company.read(token)).status == 401
    await company.remit.reload(file_with(company.server, identity(company.provider, GRANT, "create_people: true")))
    assert (await company.read(token)).reason == "delegator_lacks_permission"


async def test_two_organizations_with_one_issuer_are_not_confused(company):
    provider, other = company.provider, await company.remit.found("other")
    notes = f"  notes: {{mcp: '{company.server.url}', organization: other, tools: {{read: {{effect: read}}}}}}"
    grant = "personal_agent: {tools: [notes_read], delegation: [notes:read]}"
    identities = identity(provider, GRANT), identity(provider, grant, organization="other")
    await company.remit.reload(file_with(company.server, *identities, more=notes))
    theirs, ours = company.token(other.email), company.token()

    assert set(await company.client(theirs).tools()) == {"notes_read"}
    assert "notes_read" not in await company.client(ours).tools()
    assert (await company.client(theirs, "/mcp/files").call("read")).status == 401

    in_both = (await other.present("POST", "/users", {"email": ADMIN_EMAIL, "role": "admin"})).ok()
    token = company.token()
    assert (await company.read(token)).status == 401
    for upstream in ("files", "notes"):
        assert (await company.client(token, f"/mcp/{upstream}").call("read")).text == "done"
    assert [(call.headers["Remit-Organization"], call.headers["Remit-Agent"]) for call in company.server.calls] == [
        ("default", f"user:{company.admin.id}"),
        ("other", f"user:{in_both['id']}"),
    ]


async def test_of_two_organizations_a_live_link_is_preferred_to_a_dead_one(company):
    provider, other = company.provider, await company.remit.found("other")
    identities = identity(provider, GRANT), identity(provider, organization="other")
    await company.remit.reload(file_with(company.server, *identities))
    mover = await company.admin.add_person("files:read")
    assert (await company.read(company.token(mover.email))).text == "done"
    (await company.admin.delete(f"/users/{mover.id}")).ok()
    assert "offboarded" in (await company.read(company.token(mover.email))).error["message"]

    wanted = {"email": mover.email, "role": "member"}
    moved = (await other.present("POST", "/users", wanted)).ok()
    (await company.admin.present("POST", "/users", wanted)).ok()
    for _ in ("by address", "by link"):
        assert await company.client(company.token(mover.email)).tools() == {}
    assert (await other.get(f"/agents/user:{moved['id']}")).status == 200
