"""In Chromium, against an independent provider on loopback."""

import asyncio
import json
import os
import subprocess
import sys

import pytest
from playwright.async_api import expect
from yarl import URL

from tests.mcp_peers.installs import old_authlib
from tests.support.browser import add_authenticator, open_page, press
from tests.support.refunds import approval_id, refund
from tests.support.stack import CRM

CLAIMS = {"email": "approver@example.com", "email_verified": True, "groups": ["Finance"]}
PROVIDER = f"""
import sys
from oidc_provider_mock import User, run_server_in_thread

with run_server_in_thread(require_nonce=True, user_claims=[User(sub="approver", claims={CLAIMS})]) as server:
    print(server.server_port, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def issuer():
    """At another site than the gateway's localhost, as a real provider is. It ends when its input does."""
    environment = {**os.environ, "AUTHLIB_INSECURE_TRANSPORT": "1", "PYTHONPATH": str(old_authlib())}
    command = [sys.executable, "-c", PROVIDER]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as provider:
        yield f"http://127.0.0.1:{int(provider.stdout.readline())}"


@pytest.fixture
async def page(remit, issuer):
    oidc = f"{{issuer: '{issuer}', client_id: remit, client_secret: secret}}"
    await remit.reload(
        f"{CRM}identity: {{default: {{oidc: {oidc}, create_people: true, roles: {{Finance: finance}}}}}}"
    )
    role = {"name": "finance", "permissions": ["approvals:decide", "billing:refund"]}
    (await remit.admin.present("POST", "/roles", role)).ok()
    async with open_page() as page:
        # The provider's page links to a style sheet on the internet.
        await page.route(lambda url: URL(url).host not in ("localhost", "127.0.0.1"), lambda route: route.abort())
        await add_authenticator(page)
        yield page


async def through_the_provider(page, link):
    await page.get_by_role("link", name=link).click()
    await press(page, "Authorize as approver")


async def enrol(page):
    await through_the_provider(page, "Sign in again to add a passkey")
    await page.get_by_label("Name of a new passkey").fill("Phone")
    await press(page, "Add a passkey")
    await expect(page.get_by_role("status")).to_contain_text("The passkey is added")


async def test_a_newcomer_signs_in_enrols_a_passkey_and_approves_a_call(remit, agent, page, upstream):
    request = f"{remit.gateway.admin_url}/approvals/{approval_id(await refund(agent))}"
    await page.goto(request)
    await through_the_provider(page, "Use single sign-on")
    await expect(page).to_have_url(request)

    await enrol(page)
    await page.goto(request)
    await expect(page.get_by_label("Your password")).to_have_count(0)
    assert upstream.seen == []
    await press(page, "Approve with a passkey")

    ran = await refund(agent)
    assert (ran.status, len(upstream.seen)) == (200, 1)
    assert (await remit.admin.decision(ran))["facts"]["approvals"][0]["proof"] == "passkey"


async def remit_command(*arguments):
    pipe, environment = asyncio.subprocess.PIPE, {**os.environ, "BROWSER": "true"}
    return await asyncio.create_subprocess_exec(
        sys.executable, "-m", "gateway", *arguments, env=environment, stdout=pipe, stderr=pipe
    )


async def test_the_command_line_signs_in_through_the_browser_and_leaves_presence_to_the_pages(remit, page):
    login = await remit_command("login", "--browser", "--url", remit.admin_url)
    try:
        await login.stderr.readline()
        asking = (await login.stderr.readline()).decode().strip()
        async with remit.http.get(f"http://127.0.0.1:{URL(asking).query['port']}/?code=planted&state=guess") as reply:
            assert reply.status == 404
        await page.goto(asking)
        await through_the_provider(page, "Use single sign-on")
        await expect(page.get_by_role("heading")).to_have_text("Sign in the command line")
        asking = page.url
        await enrol(page)
        await page.goto(asking)
        await page.get_by_role("button", name="Allow with a passkey").click()
        await expect(page.get_by_text("You can close this page")).to_be_visible()
        assert await login.wait() == 0
    finally:
        if login.returncode is None:
            login.kill()

    me, _ = await (await remit_command("whoami", "--json")).communicate()
    assert json.loads(me)["email"] == CLAIMS["email"]
    creating = await remit_command("agent", "create", "bot", "--tool", "crm_refund")
    _, said = await creating.communicate()
    assert (creating.returncode, b"needs your passkey" in said) == (4, True)
