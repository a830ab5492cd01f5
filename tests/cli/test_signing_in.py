"""Where a token is kept, where it is sent, and how a locked-out admin gets back in."""

import asyncio
import json
import socket
import stat

import pytest
from aiohttp import web

from gateway.cli.client import api, saved
from tests.support.clients import PASSWORD
from tests.support.processes import until
from tests.support.stack import ADMIN_EMAIL

LOGIN = f"login --email {ADMIN_EMAIL} --password-stdin"
NEW_PASSWORD = "a new and longer password"


@pytest.fixture
def unready():
    """A port of the test's own that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


async def test_a_saved_token_is_private_and_dies_at_logout(cli, remit, monkeypatch):
    monkeypatch.delenv("REMIT_TOKEN")
    assert (await cli.json(LOGIN))["token"]
    assert not saved.path().exists()

    said = (await cli(LOGIN)).output
    token = saved.read().tokens[remit.admin_url]
    assert token not in said
    assert [stat.S_IMODE(path.stat().st_mode) for path in (saved.path(), saved.path().parent)] == [0o600, 0o700]
    assert (await cli.json("whoami"))["email"] == ADMIN_EMAIL

    await cli("logout")
    assert token not in saved.path().read_text()
    assert (await remit.admin.holding(token).get("/me")).status == 401

    saved.path().write_text('{"current": null, "tokens": []}')
    assert "Delete it" in (await cli("whoami", status=1)).stderr


async def test_a_saved_token_goes_to_no_other_url(cli, remit, upstream, monkeypatch):
    monkeypatch.delenv("REMIT_TOKEN")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", upstream.url)
    await cli(LOGIN)
    await cli("whoami")
    monkeypatch.setenv("REMIT_URL", upstream.url)
    await cli("whoami", status=3)
    await cli("logout", status=3)
    assert upstream.seen == []


async def test_a_redirect_is_not_followed(cli, upstream, monkeypatch):
    async def redirect(request):
        return web.Response(status=302, headers={"Location": f"{upstream.url}/elsewhere"})

    upstream.respond = redirect
    monkeypatch.setenv("REMIT_URL", upstream.url)
    await cli("whoami", status=7)
    assert [seen.target for seen in upstream.seen] == ["/api/v1/me"]


async def test_a_command_waits_for_a_gateway_that_is_starting(shell, upstream, unready):
    shell.environment["REMIT_URL"] = f"http://127.0.0.1:{unready.getsockname()[1]}"
    command = shell.start("whoami", "--json")
    await until(lambda: "Waiting for the gateway" in command.err)
    async with await asyncio.get_running_loop().create_server(web.Server(upstream.handle), sock=unready):
        assert json.loads((await command.ended()).ok()) == {"ok": True}


async def test_a_command_gives_up_on_a_gateway_that_never_starts(cli, unready, monkeypatch):
    monkeypatch.setenv("REMIT_URL", f"http://127.0.0.1:{unready.getsockname()[1]}")
    monkeypatch.setattr(api, "START_SECONDS", 0.2)
    assert "Is 'remit serve' running?" in (await cli("whoami", status=7)).stderr


async def locked_out(remit):
    wrong = {"email": ADMIN_EMAIL, "password": "not the password"}
    while (await remit.admin.holding(None).post("/tokens", wrong)).status != 429:
        pass
    assert (await remit.admin.holding(None).post("/tokens", wrong | {"password": PASSWORD})).status == 429
    return ADMIN_EMAIL


async def demoted(remit):
    other = await remit.admin.add_person("*")
    (await other.patch(f"/users/{remit.admin.id}", {"role": "member"})).ok()
    return ADMIN_EMAIL


async def not_there(remit):
    return "successor@example.com"


@pytest.mark.parametrize("trouble", [locked_out, demoted, not_there])
async def test_the_host_restores_an_admin_and_the_trail_says_so(remit, host, trouble):
    email = await trouble(remit)
    host.write(database_url=remit.database_url)
    restoring = await host.run("restore-admin", "--email", email, "--password-stdin", "--json", stdin=NEW_PASSWORD)

    restored = remit.admin.holding(json.loads(restoring.ok())["token"])
    assert (await restored.get("/me")).ok()["permissions"] == ["*"]
    (await restored.holding(None).post("/tokens", {"email": email, "password": NEW_PASSWORD})).ok()
    assert (await remit.admin.get("/me")).status == (200 if trouble is not_there else 401)
    events = [json.dumps(event) for event in (await restored.get("/events")).ok()["items"]]
    (event,) = (event for event in events if '"admin_restored"' in event)
    assert email in event
    assert not any(NEW_PASSWORD in event or "argon2" in event for event in events)


async def test_check_and_migrate_print_json(remit, host):
    host.write("upstreams: {crm: {url: 'http://127.0.0.1:1', tools: {get: {route: GET /}}}}", remit.database_url)
    assert json.loads((await host.run("check", "--json")).ok()) == {"upstreams": [{"name": "crm", "tools": 1}]}
    assert json.loads((await host.run("migrate", "--json")).ok()) == {"applied": []}
