"""Discovery, and keys that are kept, rotated and missed."""

import asyncio

import pytest
from aiohttp import web
from joserfc import jwk

from gateway.identity import fetching
from gateway.identity import provider as provider_module
from gateway.identity.errors import InvalidToken, ProviderUnavailable
from gateway.identity.provider import Provider
from tests.support.clients import eventually
from tests.support.scripted_provider import CLIENT_ID, account, new_key

METADATA = "/.well-known/openid-configuration"


@pytest.fixture
def check(provider):
    client = Provider(provider.issuer)

    async def subject_of(**signing):
        return (await client.claims(provider.token({"sub": "someone"}, **signing), CLIENT_ID))["sub"]

    return subject_of


def replying(**options):
    async def reply(request):
        return web.Response(**options)

    return reply


async def test_sign_in_follows_a_rotation(provider, employee, no_pause):
    assert (await employee.sign_on(account())).status == 303
    provider.keys = [new_key()]
    assert (await employee.sign_on(account())).status == 303


@pytest.mark.parametrize("header", [None, {"alg": "ES256"}], ids=["named", "unnamed"])
async def test_a_new_key_is_fetched_and_the_withdrawn_one_stops(provider, check, no_pause, header):
    await check(header=header)
    withdrawn, provider.keys = provider.keys[0], [new_key(), new_key()]

    assert await check(key=provider.keys[1], header=header) == "someone"
    with pytest.raises(InvalidToken):
        await check(key=withdrawn, header=header)


async def test_many_checks_and_many_unknown_keys_cost_one_fetch(provider, check, monkeypatch):
    monkeypatch.setattr(provider_module, "PAUSE_SECONDS", 3600)
    assert await asyncio.gather(*(check() for _ in range(20))) == ["someone"] * 20
    for _ in range(20):
        with pytest.raises(InvalidToken):
            await check(key=new_key())

    assert provider.asked == [METADATA, "/keys"]


async def test_old_keys_serve_while_the_provider_is_down_and_go_once_it_withdraws_them(
    provider, check, no_pause, monkeypatch
):
    await check()
    monkeypatch.setattr(provider_module, "FRESH_SECONDS", 0)
    provider.replies[METADATA] = replying(status=503)
    assert [await check(), await check()] == ["someone"] * 2

    withdrawn, provider.keys, provider.replies = provider.keys[0], [new_key()], {}

    async def is_refused():
        (result,) = await asyncio.gather(check(key=withdrawn), return_exceptions=True)
        return isinstance(result, InvalidToken)

    await eventually(is_refused)


async def test_what_is_not_this_providers_metadata_is_not_used(provider, check, no_pause):
    for metadata, reply, words in (
        ({"issuer": f"{provider.issuer}/other"}, None, "another issuer"),
        ({"authorization_endpoint": "http://login.example.com/authorize"}, None, "not https"),
        ({"authorization_endpoint": "javascript:void(0)"}, None, "not https"),
        ({"jwks_uri": None}, None, "JSON"),
        ({}, replying(status=302, headers={"Location": "/moved"}), "status 302"),
        ({}, replying(text="<html>"), "JSON"),
        ({}, replying(body=b" " * (fetching.MAX_BYTES + 1)), "more than"),
    ):
        provider.metadata, provider.replies = metadata, {METADATA: reply} if reply else {}
        with pytest.raises(ProviderUnavailable, match=words):
            await check()

    assert set(provider.asked) == {METADATA}


async def test_a_silent_provider_is_given_up_on(provider, check, monkeypatch):
    monkeypatch.setattr(fetching, "TIMEOUT_SECONDS", 0.05)
    over = asyncio.Event()

    async def silent(request):
        await over.wait()
        return web.Response()

    provider.replies[METADATA] = silent
    with pytest.raises(ProviderUnavailable, match="Timeout"):
        await check()
    over.set()


@pytest.mark.filterwarnings("ignore::joserfc.errors.SecurityWarning")
async def test_only_strong_asymmetric_signing_keys_count(provider, check):
    good = [(jwk.RSAKey.generate_key(2048), "PS256"), (jwk.OKPKey.generate_key("Ed25519"), "EdDSA")]
    bad = [(jwk.RSAKey.generate_key(1024), "RS256"), (jwk.OctKey.generate_key(256), "HS256")]
    provider.keys = [key for key, _ in bad + good]

    for key, algorithm in good:
        assert await check(key=key, header={"alg": algorithm, "nonce": "a header of the provider's own"}) == "someone"
    for key, algorithm in bad:
        with pytest.raises(InvalidToken):
            await check(key=key, header={"alg": algorithm})
