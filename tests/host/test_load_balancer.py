"""The gateway behind a real nginx that ends TLS, set up as the manual says."""

import asyncio
import os
import re
import shutil
import ssl
import subprocess
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver

from gateway.store import conda
from tests.support.certificates import issue
from tests.support.clients import PASSWORD, Person
from tests.support.stack import ADMIN_EMAIL, CRM
from tests.support.wire import free_port, listening

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"
CLIENT = "127.0.0.9"
NGINX = """
{user} daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; scgi_temp_path scgi; uwsgi_temp_path uwsgi;
    {servers}
}}
"""


class EveryNameIsHere(AbstractResolver):
    async def resolve(self, host, port=0, family=0):
        return [{"hostname": host, "host": "127.0.0.1", "port": port, "family": 2, "proto": 0, "flags": 0}]

    async def close(self):
        pass


@pytest.fixture
async def balanced(start_remit, tmp_path):
    """The admin, who reaches both listeners only through nginx."""
    port, authority = free_port(), issue(tmp_path, "ca")
    agents_url, admin_url = (f"https://{name}.example.com:{port}" for name in ("tools", "remit"))
    settings = f"public_url: {{agents: '{agents_url}', admin: '{admin_url}'}}\ntrusted_proxies: [127.0.0.1]\n"
    remit = await start_remit(settings + CRM)
    servers = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for written, here in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl": str(tmp_path),
        "http://10.0.1.5:8080": remit.agents_url,
        "http://10.0.1.5:8081": remit.admin_url,
    }.items():
        servers = servers.replace(written, here)
    for name in ("tools", "remit"):
        issue(tmp_path, f"{name}.example.com", authority, file=name)
    (file := tmp_path / "nginx.conf").write_text(NGINX.format(user="user root;" * (os.geteuid() == 0), servers=servers))
    program = shutil.which("nginx") or (await asyncio.to_thread(conda.install, "nginx 1.*")).parent / "sbin/nginx"
    trust = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    connector = aiohttp.TCPConnector(ssl=trust, resolver=EveryNameIsHere(), local_addr=(CLIENT, 0))
    with subprocess.Popen([program, "-p", tmp_path, "-c", file, "-e", "stderr"]) as nginx:
        try:
            await listening(port)
            async with aiohttp.ClientSession(connector=connector) as http:
                yield Person(http, admin_url, agents_url, remit.admin.token)
        finally:
            nginx.kill()


async def test_the_trail_has_the_clients_address_and_links_have_the_public_url(balanced, upstream):
    agent = await balanced.agent()

    async def redirect(request):
        return web.Response(status=302, headers={"Location": f"{upstream.url}/v1/contacts/8"})

    upstream.respond = redirect
    moved = await agent.get("/crm/contacts/7", headers={"X-Forwarded-For": "203.0.113.7"})
    step_up = await agent.delete("/crm/contacts/7")

    assert moved.headers["Location"] == f"{balanced.agents_url}/crm/contacts/8"
    assert (await balanced.decision(moved))["call"]["source"] == CLIENT
    assert "X-Forwarded-For" not in upstream.seen[0].headers
    assert step_up.json["approval"]["url"].startswith(f"{balanced.admin_url}/approvals/")


async def test_the_pages_take_forms_and_send_only_secure_cookies_and_hsts(balanced):
    agent = await balanced.agent()
    page = f"{balanced.admin_url}{agent.path}"
    options = {"headers": {"Origin": balanced.admin_url}, "allow_redirects": False}

    form = {"email": ADMIN_EMAIL, "password": PASSWORD}
    async with balanced.http.post(f"{balanced.admin_url}/sign-in", data=form, **options) as reply:
        assert reply.cookies["remit_sign_in"]["secure"]
    async with balanced.http.get(page) as reply:
        assert reply.headers["Strict-Transport-Security"] == "max-age=31536000"
        form = {"form_token": re.search(r'name="form_token" value="(\w+)"', await reply.text())[1], "sure": "yes"}
    revoke = f"{page}/credentials/{agent.credential['id']}/revoke"
    async with balanced.http.post(revoke, data=form, **options) as reply:
        assert reply.cookies["remit_news"]["secure"]
