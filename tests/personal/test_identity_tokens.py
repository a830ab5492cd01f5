"""An upstream learns who is calling from the published keys alone. It checks with a library that did not sign."""

import json
import sys
from pathlib import Path

import jwt
import pytest

from gateway.upstream import identity_tokens
from tests.support.mcp_wire import MODERN, RawClient
from tests.support.stack import ADMIN_EMAIL, CRM

ISSUER = "https://tools.example.com"
STDIO = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "support/mcp_stdio.py"), MODERN]
FILE = f"""
public_url: {{agents: '{ISSUER}'}}
{CRM}    identity_token: true
  plain: {{url: UPSTREAM, tools: {{get: {{route: GET /it}}}}}}
  files: {{mcp: SERVER, identity_token: true, tools: {{read: {{effect: read}}}}}}
  local: {{command: {json.dumps(STDIO)}, identity_token: true, tools: {{read: {{effect: read}}}}}}
"""


@pytest.fixture
async def remit(start_remit, server):
    return await start_remit(FILE.replace("SERVER", f"'{server.url}'"))


@pytest.fixture
async def agent(remit):
    tools = ["crm_get_contact", "plain_get", "files_read", "local_read"]
    return await remit.admin.agent(tools, ["crm:read", "plain:read", "files:read", "local:read"])


async def verified(remit, token, audience):
    keys = jwt.PyJWKSet.from_dict((await remit.stranger.get("/.well-known/jwks.json")).ok())
    key = keys[jwt.get_unverified_header(token)["kid"]]
    return jwt.decode(token, key, algorithms=["ES256"], audience=audience, issuer=ISSUER)


async def sent_with_a_call(agent, upstream, **options):
    (await agent.get("/crm/contacts/7", **options)).ok()
    (token,) = upstream.seen[-1].headers.getall("Remit-Identity")
    return token


async def test_each_kind_of_upstream_verifies_a_token_made_out_to_it(remit, agent, upstream, server, tmp_path):
    for name in ("files_read", "local_read"):
        assert (await RawClient(agent).call(name)).reason is None
    journal = [json.loads(line) for line in (tmp_path / "journal.jsonl").read_text().splitlines()]
    (over_stdio,) = [message for message in journal if message["method"] == "tools/call"]
    tokens = {
        "crm": await sent_with_a_call(agent, upstream, headers={"Remit-Identity": "mine", "Remit-Agent": "another"}),
        "files": server.calls[0].headers["Remit-Identity"],
        "local": over_stdio["params"]["_meta"]["remit/caller"]["identity"],
    }
    session = agent.credential["session"]["id"]
    for audience, token in tokens.items():
        claims = await verified(remit, token, audience)
        assert claims.pop("exp") - claims.pop("iat") == 120
        about = {"sub": agent.key, "organization": "default", "delegator": ADMIN_EMAIL, "session": session}
        assert claims == {"iss": ISSUER, "aud": audience, **about}
    with pytest.raises(jwt.InvalidAudienceError):
        await verified(remit, tokens["crm"], "files")

    listing = server.received("tools/list")[0].headers["Remit-Identity"]
    assert (await verified(remit, listing, "files"))["sub"] == "remit:gateway"
    (await agent.get("/plain/it")).ok()
    assert "Remit-Identity" not in upstream.seen[-1].headers


async def test_a_token_is_reused_only_for_the_same_caller_and_session(remit, agent, upstream):
    first = await sent_with_a_call(agent, upstream)
    assert await sent_with_a_call(agent, upstream) == first
    sibling = await remit.admin.mint(agent)
    claims = await verified(remit, await sent_with_a_call(sibling, upstream), "crm")
    assert claims["session"] == sibling.credential["session"]["id"]


async def test_the_key_is_private_and_can_be_rotated_while_serving(remit, agent, upstream, monkeypatch):
    monkeypatch.setattr(identity_tokens, "REUSE_SECONDS", 0)
    key = remit.gateway.settings.keys_dir / "identity.key"
    before = await sent_with_a_call(agent, upstream)
    assert key.stat().st_mode & 0o777 == 0o600
    key.rename(key.with_name("identity-old.key"))
    after = await sent_with_a_call(agent, upstream)

    assert len({jwt.get_unverified_header(token)["kid"] for token in (before, after)}) == 2
    assert {(await verified(remit, token, "crm"))["sub"] for token in (before, after)} == {agent.key}
    assert not any("d" in each for each in (await remit.stranger.get("/.well-known/jwks.json")).ok()["keys"])


async def test_with_a_broken_key_nothing_is_sent(remit, agent, upstream):
    (remit.gateway.settings.keys_dir / "identity.key").write_text("no key")
    refused = await agent.get("/crm/contacts/7")
    assert (refused.status, upstream.seen) == (502, [])
    assert (await remit.admin.outcome(refused))["state"] == "not_forwarded"
    assert (await remit.stranger.get("/.well-known/jwks.json")).status == 503
