"""A personal agent is stopped like any other, and no later token gets round that."""

import base64
import time
from datetime import datetime, timedelta

import asyncpg
import pytest

from gateway.store import personal_agents
from tests.support.visitor import Visitor

P256_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551


def respelled(token):
    """ECDSA has two valid signatures for every one that is made."""
    signed, _, encoded = token.rpartition(".")
    signature = base64.urlsafe_b64decode(f"{encoded}==")
    twin = signature[:32] + (P256_ORDER - int.from_bytes(signature[32:])).to_bytes(32)
    return f"{signed}.{base64.urlsafe_b64encode(twin).decode().rstrip('=')}"


async def newest(company, what):
    return (await company.admin.get(f"{company.agent_path}/{what}")).ok()["items"][0]


async def recorded_reason(company, token=None):
    answer = await company.read(token)
    assert (await company.admin.decision(answer))["reason"] == answer.reason
    return answer.reason


@pytest.mark.parametrize(("what", "reason"), [("credentials", "credential_revoked"), ("sessions", "session_ended")])
async def test_another_spelling_of_a_token_brings_nothing_back(company, what, reason):
    token = company.token()
    await company.read(token)
    (await company.admin.delete(f"{company.agent_path}/{what}/{(await newest(company, what))['id']}")).ok()
    assert [await recorded_reason(company, each) for each in (token, respelled(token))] == [reason, reason]
    assert await company.count("credentials") == 1


async def test_a_credential_ends_with_its_token_or_after_twelve_hours(company):
    end = int(time.time()) + 600
    await company.read(company.token(exp=end))
    credential = await newest(company, "credentials")
    assert (credential["kind"], datetime.fromisoformat(credential["expires_at"]).timestamp()) == ("mcp", end)

    token = company.token(exp=10**30)
    await company.read(token)
    credential = await newest(company, "credentials")
    born, dead = (datetime.fromisoformat(credential[when]) for when in ("created_at", "expires_at"))
    assert timedelta(hours=11) < dead - born <= timedelta(hours=12)

    await company.remit.sql("UPDATE credentials SET expires_at = now()")
    assert await recorded_reason(company, respelled(token)) == "credential_expired"
    assert "resource_metadata" in (await company.read(token)).headers["WWW-Authenticate"]


async def test_quarantine_suspension_and_revocation_hold_for_every_later_token(company):
    admin, path, first = company.admin, company.agent_path, company.token()
    assert (await company.client(first).call("files_export")).reason == "tool_undeclared"
    meanwhile = company.token()
    assert await recorded_reason(company, meanwhile) == "agent_quarantined"
    (await admin.present("POST", f"{path}/quarantine/lift", {"note": "a slip"})).ok()
    assert (await company.read(meanwhile)).text == "done"

    (await admin.patch(path, {"status": "suspended"})).ok()
    assert await recorded_reason(company) == "agent_suspended"

    (await admin.delete(path)).ok()
    assert [await recorded_reason(company, token) for token in (first, None)] == ["agent_revoked"] * 2
    assert (await company.count("workloads"), await company.count("credentials WHERE revoked_at IS NULL")) == (1, 0)


async def test_an_offboarded_person_is_refused(company):
    person = await company.admin.add_person("files:read")
    token = company.token(person.email)
    assert (await company.read(token)).text == "done"
    (await company.admin.delete(f"/users/{person.id}")).ok()
    assert (await company.read(token)).refusal == (401, "agent_revoked")
    assert (await company.read(company.token(person.email))).refusal == (401, "unauthenticated")
    assert len(company.server.calls) == 1


async def test_a_person_cannot_fill_tables_by_fetching_tokens(company):
    tokens = [company.token() for _ in range(personal_agents.MAX_TOKENS_AN_HOUR)]
    for token in tokens:
        assert (await company.client(token).request("server/discover")).status == 200
    assert (await company.read()).refusal == (429, "rate_limited")
    assert await company.count("credentials") == await company.count("sessions") == len(tokens)
    assert (await company.read(respelled(tokens[0]))).text == "done"


async def test_the_pages_show_it_and_its_history(company):
    answer, visitor = await company.read(), Visitor(company.remit)
    await visitor.sign_in()
    tabs = [f"{company.agent_path}{tab}" for tab in ("", "/credentials", "/sessions", "/settings")]
    for path in ("/agents", *tabs, "/trail", "/trail/actions", f"/trail/{answer.decision_id}"):
        page = await visitor.get(path)
        assert (path, page.status, f"user:{company.admin.id}" in page.body.decode()) == (path, 200, True)


async def test_nobody_registers_arms_or_takes_over_a_personal_agent(company):
    admin, path, person = company.admin, company.agent_path, await company.admin.add_person()
    await company.read()
    wanted = {"agent_key": f"user:{person.id}", "tools": [], "delegation": []}
    assert (await admin.present("POST", "/agents", wanted)).status == 422
    rotate = f"credentials/{(await newest(company, 'credentials'))['id']}/rotate"
    for arming in ("credentials", "launcher-keys", rotate):
        assert (await admin.present("POST", f"{path}/{arming}")).refusal == (409, "agent_personal")
    assert (await admin.present("PATCH", f"{path}/owner", {"owner_user_id": person.id})).refusal == (
        409,
        "agent_personal",
    )
    assert (await person.get(path)).status == 404
    with pytest.raises(asyncpg.CheckViolationError):
        await company.remit.sql("UPDATE workloads SET delegator_id = $1::text::uuid", person.id)


async def test_the_pages_offer_nothing_that_would_be_refused(company):
    visitor, ordinary = Visitor(company.remit), await company.admin.agent(["files_read"], ["files:read"])
    await company.read()
    await visitor.sign_in()
    offers = [
        ("credentials", "Mint a credential"),
        ("credentials", "Rotate"),
        ("launcher-keys", "Create a launcher key"),
        ("settings", "Reassign"),
        ("mcp", "--writes"),
    ]
    for tab, offer in offers:
        usual, personal = [
            (await visitor.get(f"/agents/{key}/{tab}")).body.decode()
            for key in (ordinary.key, f"user:{company.admin.id}")
        ]
        assert (offer in usual, offer in personal, "A personal agent" in personal) == (True, False, True), offer


async def test_whoever_shows_an_expired_token_is_sent_to_the_provider(company):
    known = company.token()
    await company.read(known)
    await company.remit.sql("UPDATE credentials SET expires_at = now()")
    for token in (known, company.token(exp=int(time.time()) - 120)):
        refused = await company.read(token)
        assert refused.status == 401
        assert refused.error["message"].endswith("Get a new token from your identity provider.")
