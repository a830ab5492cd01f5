"""Which JWTs count, and where."""

import base64
import hmac
import json
import logging
import time

from joserfc.jwk import ECKey

from tests.support.clients import Client
from tests.support.mcp_wire import RawClient
from tests.support.personal import file_with, identity
from tests.support.stack import CRM


def encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def with_algorithm(token, algorithm, secret=None):
    signed = f"{encoded(json.dumps({'alg': algorithm}).encode())}.{token.split('.')[1]}"
    return f"{signed}.{encoded(hmac.digest(secret, signed.encode(), 'sha256')) if secret else ''}"


async def test_a_token_that_is_wrong_in_any_way_is_refused_and_leaves_nothing(company):
    token, public_key = company.token, company.provider.key.as_pem(private=False)
    wrong = {
        "audience": token(aud="https://other.example.com/mcp"),
        "audience of one upstream": token(aud=f"{company.mcp_url}/files"),
        "ID token": token(aud="remit"),
        "ID token that also names the gateway": token(aud=["remit", company.mcp_url]),
        "issuer": token(iss="https://login.example.com"),
        "no algorithm": with_algorithm(token(), "none"),
        "public key as a shared secret": with_algorithm(token(), "HS256", public_key),
        "another key": token(key=ECKey.generate_key("P-256")),
        "expired": token(exp=int(time.time()) - 120),
        "no end": token(exp=None),
        "not yet valid": token(nbf=int(time.time()) + 600),
        "no subject": token(sub=None),
        "bound to a key": token(cnf={"jkt": "thumbprint"}),
        "unverified e-mail": token(email_verified=False),
        "unknown person": token("nobody@example.com"),
        "no JWT": "a.b.c",
    }
    assert {why: (await company.read(each)).status for why, each in wrong.items()} == dict.fromkeys(wrong, 401)
    assert (await company.count("workloads"), await company.count("identities"), company.server.calls) == (0, 0, [])
    assert (await company.read()).text == "done"


async def test_a_token_for_one_upstream_works_only_at_its_path(company):
    token = company.token(aud=f"{company.mcp_url}/files")
    assert (await company.client(token, "/mcp/files").call("read")).text == "done"
    for path in ("/mcp", "/mcp/crm"):
        assert (await company.client(token, path).request("tools/list")).status == 401


async def test_a_remembered_token_works_only_on_mcp(company, upstream):
    remit, token = company.remit, company.token()
    assert (await company.client(token).call("crm_get_contact", {"id": "7"})).reason is None
    for path in ("/crm/contacts/7", "/_remit/whoami"):
        assert (await Client(remit.http, remit.agents_url, token).get(path)).refusal == (401, "unauthenticated")
    assert (await company.admin.holding(token).get("/me")).status == 401
    (seen,) = upstream.seen
    assert token not in str(seen)


async def test_a_reload_that_drops_the_issuer_ends_its_tokens(company):
    token = company.token()
    assert (await company.read(token)).text == "done"
    await company.remit.reload(CRM)
    assert (await company.client(token).request("tools/list")).status == 401


async def test_junk_causes_no_storm_of_fetches(company):
    started = time.monotonic()
    for _ in range(40):
        assert (await company.read(company.token(key=ECKey.generate_key("P-256", auto_kid=True)))).status == 401
    assert company.provider.asked.count("/keys") <= 1 + (time.monotonic() - started) / 3


async def test_with_the_provider_down_credentials_are_unaffected(company):
    company.provider.is_down = True
    agent = await company.admin.agent(["files_read"], ["files:read"])
    assert (await company.read()).refusal == (503, "cannot_decide")
    asked = len(company.provider.asked)
    assert (await RawClient(agent).call("files_read")).text == "done"
    assert len(company.provider.asked) == asked


async def test_keys_that_were_had_outlast_an_outage_and_a_reload(company):
    await company.read()
    company.provider.is_down = True
    await company.remit.reload(file_with(company.server, identity(company.provider)))
    assert (await company.read()).text == "done"


async def test_naming_another_agent_changes_nothing_or_is_refused(company):
    other, own = await company.admin.agent(["files_read"], ["files:read"]), f"user:{company.admin.id}"
    client = company.client(company.token(agent_key=other.key))

    assert (await client.call("files_whoami", {"agent": own}, {"Remit-Agent": other.key})).text == "done"
    assert (await client.call("files_whoami", {"agent": other.key})).reason == "rule"
    assert (await client.call("files_read", {}, {"X-Api-Key": other.token})).reason == "ambiguous_request"
    assert (await client.call("files_read", {}, {"X-Api-Key": "another"})).reason == "ambiguous_request"
    assert [call.headers.getall("Remit-Agent") for call in company.server.calls] == [[own]]


async def test_a_token_reaches_no_log_and_no_row(company, caplog):
    caplog.set_level(logging.INFO, "remit")
    good, bad = company.token(), company.token(aud="elsewhere")
    for token in (good, bad):
        for path in ("/mcp", f"/mcp/{token}", f"/mcp?access_token={token}"):
            await company.read(token, path=path)
    for name in ("files_read", "remit_open_session"):
        assert (await company.client(good).call(name, {"purpose": good})).reason == "ambiguous_request"
    assert good not in str([call.body for call in company.server.calls])
    rows = [await company.remit.sql(f"SELECT t::text FROM {table} t") for table in ("trail", "credentials", "sessions")]
    written = f"{[vars(record) for record in caplog.records]}{[row[0] for table in rows for row in table]}"
    assert "credential_minted" in written
    assert "jwt_refused" in written
    assert not any(part in written for token in (good, bad) for part in token.split(".")[1:])
