"""A private CA, and client certificates."""

import pickle
import ssl

import pytest
from aiohttp import web

from tests.catalogue.files import in_upstream, loaded, problems
from tests.support.certificates import issue


@pytest.fixture
def authority(tmp_path):
    authority = issue(tmp_path, "ca")
    for name in ("localhost", "sales", "billing"):
        issue(tmp_path, name, authority)
    issue(tmp_path, "stranger")
    return authority


@pytest.fixture
async def url(aiohttp_raw_server, authority, tmp_path):
    """Of a server that says whose certificate it was shown. It gives that name as a token too."""

    async def name_the_caller(request):
        name = request.get_extra_info("peercert")["subject"][0][0][1]
        return web.json_response({"name": name, "access_token": name, "shown": request.headers.get("Authorization")})

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.crt")
    context.load_cert_chain(tmp_path / "localhost.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    return f"https://localhost:{(await aiohttp_raw_server(name_the_caller, ssl=context)).port}"


async def start(start_remit, url, **entries):
    tools = "tools: {get: {route: GET /me, permission: none}}"
    lines = [f"  {name}: {{url: '{url}', {tools}, {keys}}}" for name, keys in entries.items()]
    remit = await start_remit("\n".join(["upstreams:", *lines]))
    return remit, await remit.admin.agent([f"{name}_get" for name in entries], [])


async def test_upstreams_at_one_address_never_share_a_connection_or_a_trust(start_remit, url):
    _, agent = await start(
        start_remit,
        url,
        sales="tls: {ca: ca.crt, certificate: sales.crt, key: sales.key}",
        billing="tls: {ca: ca.crt, certificate: billing.pem}",
        nameless="tls: {ca: ca.crt}",
        wary="tls: {ca: stranger.crt, certificate: sales.pem}",
        plain="",
    )

    for _ in range(2):
        for name in ("sales", "billing"):
            assert (await agent.get(f"/{name}/me")).ok()["name"] == name
        for name in ("nameless", "wary", "plain"):
            assert (await agent.get(f"/{name}/me")).status == 502


async def test_a_new_certificate_is_used_from_the_reload_on(start_remit, url, authority, tmp_path):
    remit, agent = await start(start_remit, url, sales="tls: {ca: ca.crt, certificate: sales.pem}")
    issue(tmp_path, "renewed", authority, file="sales")
    assert (await agent.get("/sales/me")).ok()["name"] == "sales"

    await remit.gateway.reload(remit.file)

    assert (await agent.get("/sales/me")).ok()["name"] == "renewed"


async def test_the_token_url_has_the_upstreams_tls_unless_it_is_given_its_own(start_remit, url):
    keys = f"tls: {{ca: ca.crt, certificate: sales.pem}}, oauth: {{token_url: '{url}', client_id: a, client_secret: b"
    own = ", tls: {ca: ca.crt, certificate: billing.pem}"
    _, agent = await start(start_remit, url, same=keys + "}", own=keys + own + "}")

    assert (await agent.get("/same/me")).ok()["shown"] == "Bearer sales"
    assert (await agent.get("/own/me")).ok()["shown"] == "Bearer billing"


def test_an_identity_can_be_handed_to_a_worker_and_is_checked_at_the_load(authority, tmp_path):
    good = in_upstream("tls: {certificate: sales.pem}")
    config = loaded(tmp_path, good)
    server = config.upstreams["crm"].server
    assert {pickle.loads(pickle.dumps(server))} == {server} and "BEGIN" not in repr([config, server.tls])

    mismatched = in_upstream("tls: {certificate: sales.crt, key: billing.key}")
    assert "does not belong to the key" in str(*problems(tmp_path, mismatched))
    assert "not https" in str(*problems(tmp_path, good.replace("https:", "http:")))
