"""TLS on the listeners."""

import asyncio
import os
import signal
import ssl

import aiohttp
import pytest
from aiohttp import web

from tests.support.certificates import issue
from tests.support.clients import PASSWORD, Person
from tests.support.processes import until
from tests.support.stack import ADMIN_EMAIL, CRM

TLS = """
tls:
  agents: {certificate: localhost.crt, key: localhost.key}
  admin: {certificate: localhost.pem}
"""


@pytest.fixture
def authority(tmp_path):
    authority = issue(tmp_path, "ca")
    issue(tmp_path, "localhost", authority)
    return authority


@pytest.fixture
def trust(authority, tmp_path):
    return ssl.create_default_context(cafile=tmp_path / "ca.crt")


@pytest.fixture
async def https(trust):
    connector = aiohttp.TCPConnector(ssl=trust)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield session


def secure(url):
    return url.replace("http://127.0.0.1", "https://localhost")


async def presented(url, trust):
    """To a client that names no server, as a load balancer may."""
    trust.check_hostname = False
    _, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]), ssl=trust)
    certificate = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    return ssl.DER_cert_to_PEM_cert(certificate)


async def test_both_listeners_speak_tls_and_every_link_is_https(host, crm, database_url, upstream, https):
    host.write(TLS + crm, database_url)
    token = await host.found()
    serving = await host.serve()
    admin_url, agents_url = secure(serving.admin_url), secure(serving.agents_url)
    agent = await Person(https, admin_url, agents_url, token).agent()

    async def redirect(request):
        return web.Response(status=302, headers={"Location": f"{upstream.url}/v1/contacts/8"})

    upstream.respond = redirect
    assert (await agent.get("/crm/contacts/7")).headers["Location"] == f"{agents_url}/crm/contacts/8"
    assert (await agent.delete("/crm/contacts/7")).json["approval"]["url"].startswith(f"{admin_url}/approvals/")
    assert agent.credential["gateway_url"] == agents_url
    form = {"email": ADMIN_EMAIL, "password": PASSWORD}
    async with https.post(f"{admin_url}/sign-in", data=form, allow_redirects=False) as signed_in:
        assert signed_in.cookies["remit_sign_in"]["secure"]
        assert "Strict-Transport-Security" not in signed_in.headers  # it would bind all of localhost
    with pytest.raises(aiohttp.ClientError):
        await serving.person(token).get("/me")

    host.environment |= {"REMIT_URL": admin_url, "REMIT_TOKEN": token}
    assert "SSL_CERT_FILE" in (await host.run("whoami")).err
    host.environment["SSL_CERT_FILE"] = str(host.folder / "ca.crt")
    assert ADMIN_EMAIL in (await host.run("whoami")).ok()
    assert await serving.process.stop() == 0
    assert "Traceback" not in serving.process.err


async def test_sighup_takes_a_renewal_to_the_workers_but_never_half_of_one(host, database_url, authority, trust):
    host.write(TLS, database_url)
    serving = await host.serve()
    process, first = serving.process, (host.folder / "localhost.crt").read_text()
    issue(host.folder, "localhost", authority, file="next")
    renewed = (host.folder / "next.crt").read_text()

    (host.folder / "next.crt").rename(host.folder / "localhost.crt")
    process.signal(signal.SIGHUP)
    assert "does not belong to the key" in (await process.logged("catalogue_kept"))["problems"][0]
    assert await presented(serving.agents_url, trust) == first

    for suffix in ("key", "pem"):
        (host.folder / f"next.{suffix}").rename(host.folder / f"localhost.{suffix}")
    process.signal(signal.SIGHUP)
    await process.logged("catalogue_loaded")
    assert [await presented(url, trust) for url in (serving.agents_url, serving.admin_url)] == [renewed] * 2

    host.write("", database_url)
    process.signal(signal.SIGHUP)
    await process.logged("restart_needed")
    os.kill(process.events("worker_started")[0]["pid"], signal.SIGKILL)
    await until(lambda: len(process.events("worker_started")) == 2)
    assert await presented(serving.agents_url, trust) == renewed


async def test_a_client_that_never_shakes_hands_is_dropped(start_remit, authority, monkeypatch):
    monkeypatch.setattr("gateway.limits.door.HANDSHAKE_SECONDS", 0.1)
    remit = await start_remit("tls: {agents: {certificate: localhost.pem}}\n" + CRM)

    reader, writer = await asyncio.open_connection("127.0.0.1", remit.gateway.ports["agents"])

    assert await asyncio.wait_for(reader.read(), 30) == b""  # the library's own limit is 60
    writer.close()


async def test_check_says_what_is_wrong_with_a_certificate(host, authority):
    issue(host.folder, "old", authority, days=-1)
    for text, complaints in {
        "tls:\n  agents: {certificate: gone.crt}\n  admin: {certificate: old.pem}": [
            "remit.yaml:3: tls.agents: gone.crt cannot be read",
            "remit.yaml:4: tls.admin: the certificate expired on",
        ],
        "tls:\n  agents: {certificate: ca.crt}\n  admin: {certificate: ca.crt, key: old.key}": [
            "tls.agents: found no private key",
            "does not belong to the key",
        ],
        "public_url: {admin: 'http://remit.example.com'}" + TLS: ["public_url.admin: tls.admin is set"],
    }.items():
        host.write(text)
        said = (await host.run("check")).complaint()
        assert [complaint for complaint in complaints if complaint not in said] == [], said
