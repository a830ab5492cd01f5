"""From the sign-in page to the provider and back."""

import asyncio
import base64
import json
import time

from aiohttp import web
from joserfc import jwk
from yarl import URL

from tests.support.authenticator import encoded
from tests.support.scripted_provider import (
    CLIENT_ID,
    CLIENT_SECRET,
    Employee,
    ScriptedProvider,
    account,
    new_key,
    refusal_of,
)
from tests.support.stack import CRM
from tests.support.visitor import Visitor

STALE = "That sign-in has expired, was used, or began in another browser. Try again."


async def test_the_page_offers_it_only_while_the_file_does(remit, configure):
    stranger = Visitor(remit)
    assert b"single sign-on" not in (await stranger.get("/sign-in")).body
    assert (await stranger.get("/sign-in/oidc/default?moved=1")).status == 404

    await configure()
    assert b'href="/sign-in/oidc/default?next=%2Fagents"' in (await stranger.get("/sign-in?next=/agents")).body

    await remit.reload(CRM + "identity: {default: {roles: {Staff: member}}}")
    assert b"single sign-on" not in (await stranger.get("/sign-in")).body


async def test_a_faulty_token_is_refused_and_changes_nothing(remit, provider, employee):
    now, secret = int(time.time()), jwk.OctKey.import_key(provider.keys[0].as_dict()["x"])

    def unsigned(claims):
        return f"{encoded(json.dumps({'alg': 'none'}).encode())}.{provider.token(claims).split('.')[1]}."

    def symmetric(claims):
        return provider.token(claims, secret, {"alg": "HS256", "kid": provider.keys[0].kid})

    def forged(claims):
        return provider.token(claims, new_key(), {"alg": "ES256", "kid": provider.keys[0].kid})

    for claims, sign, words in (
        ({"aud": "another-client"}, None, "claim aud"),
        ({"aud": [CLIENT_ID, "another-client"]}, None, "another client"),
        ({"azp": "another-client"}, None, "another client"),
        ({"iss": f"{provider.issuer}/"}, None, "claim iss"),
        ({"iss": [provider.issuer]}, None, "claim iss"),
        ({"exp": now - 60}, None, "expired"),
        ({"exp": None}, None, "claim exp"),
        ({"nbf": now + 600}, None, "claim nbf"),
        ({"sub": ""}, None, "claim sub"),
        ({"sub": "a\0b"}, None, "claim sub"),
        ({"nonce": "another"}, None, "another sign-in"),
        ({"nonce": None}, None, "another sign-in"),
        ({}, unsigned, "asymmetric"),
        ({}, symmetric, "asymmetric"),
        ({}, forged, "not signed with a key"),
        ({}, lambda _: "e30.e30.e30", "not a JWT"),
    ):
        assert words in refusal_of(await employee.sign_on(account(**claims), sign=sign)), (claims, sign)

    assert len(await remit.sql("SELECT FROM people")) == 1
    assert (await employee.sign_on(account(aud=[CLIENT_ID, "another-client"], azp=CLIENT_ID))).status == 303
    assert await employee.is_signed_in()


async def test_only_the_browser_that_began_can_finish_and_only_in_time(remit, provider, employee):
    back, other = provider.authorize(await employee.begin(), account()), Employee(remit, provider)

    assert refusal_of(await other.come_back(back)) == STALE
    await other.begin()
    assert refusal_of(await other.come_back(back)) == STALE
    for state in ("", "é", back.query["state"][:-1]):
        assert refusal_of(await employee.come_back(back.update_query(state=state))) == STALE
    await remit.sql("UPDATE challenges SET expires_at = expires_at - interval '10 minutes'")
    assert refusal_of(await employee.come_back(back)) == STALE
    assert provider.redemptions == []


async def test_any_node_can_finish_and_only_one_does(remit, start_remit, provider):
    file = f"{CRM}public_url: {{admin: '{remit.gateway.admin_url}'}}\nidentity:\n"
    file += provider.entry(more="create_people: true")
    await remit.reload(file)
    second, employee = await start_remit(file), Employee(remit, provider)

    back = provider.authorize(await employee.begin(), account())
    assert (await employee.come_back(back, second)).status == 303
    assert refusal_of(await employee.come_back(back)) == STALE

    back = provider.authorize(await employee.begin(), account())
    replies = await asyncio.gather(*(employee.come_back(back, node) for node in (remit, second) * 3))
    assert sorted(reply.status for reply in replies) == [303] + [401] * 5


async def test_it_leads_on_only_to_a_page_of_the_gateways(employee):
    for wanted, reached in (
        ("/agents?all=true", "/agents?all=true"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("https://example.com", "/"),
        ("/" + "a" * 3000, "/"),
    ):
        reply = await employee.sign_on(account(), URL().with_query(next=wanted).raw_query_string)
        assert reply.headers["Location"] == reached


async def test_one_organizations_provider_cannot_answer_for_another(remit, provider, aiohttp_raw_server):
    theirs = await ScriptedProvider.started(aiohttp_raw_server)
    await remit.found("tenant-b")
    await remit.reload(f"{CRM}identity:\n{provider.entry()}{theirs.entry('tenant-b')}")
    ours, visitor = account("admin"), Employee(remit, theirs, "tenant-b")

    back = provider.authorize(await visitor.begin(), ours)
    assert (
        refusal_of(await visitor.come_back(back.with_path("/sign-in/oidc/default/callback", keep_query=True))) == STALE
    )
    assert "another provider" in refusal_of(await visitor.come_back(back.update_query(iss=provider.issuer)))
    assert provider.redemptions == theirs.redemptions == []
    assert "Nobody here" in refusal_of(await visitor.sign_on(ours))

    assert b"tenant-b" not in (await visitor.get("/sign-in")).body
    assert b"/sign-in/oidc/tenant-b?" in (await visitor.get("/sign-in?organization=Tenant-B")).body


async def test_a_provider_that_promises_to_name_itself_must(provider, employee):
    provider.metadata = {"authorization_response_iss_parameter_supported": True}
    assert "another provider" in refusal_of(await employee.sign_on(account()))

    back = provider.authorize(await employee.begin(), account())
    assert (await employee.come_back(back.update_query(iss=provider.issuer))).status == 303


async def test_the_secret_goes_only_to_the_token_endpoint_and_a_public_client_sends_none(provider, employee, configure):
    assert CLIENT_SECRET not in await employee.begin()
    await employee.sign_on(account())
    await configure(oidc="scopes: email")
    assert (await employee.sign_on(account())).status == 303

    (_, confidential), (form, public) = provider.redemptions
    assert confidential == f"Basic {base64.b64encode(f'{CLIENT_ID}:{CLIENT_SECRET}'.encode()).decode()}"
    assert (public, form["client_id"], form.get("client_secret")) == (None, CLIENT_ID, None)


async def test_the_secret_goes_in_the_form_if_the_provider_takes_it_only_there(provider, employee):
    provider.metadata = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    await employee.sign_on(account())

    ((form, authorization),) = provider.redemptions
    assert (form["client_secret"], authorization) == (CLIENT_SECRET, None)


async def test_what_the_token_leaves_out_is_asked_of_userinfo(remit, provider, employee):
    thin = account(email="admin@example.com", email_verified=None)

    provider.userinfo = account("someone-else")
    assert "about someone else" in refusal_of(await employee.sign_on(thin))
    provider.userinfo = account()
    await employee.sign_on(thin)
    assert b"newcomer@example.com" in (await employee.get("/account")).body


async def test_a_provider_that_declines_or_fails_signs_nobody_in_and_passwords_still_do(remit, provider, employee):
    back = provider.authorize(await employee.begin(), account())
    declined = back.with_query(state=back.query["state"], error="access_denied")
    assert refusal_of(await employee.come_back(declined)) == "The provider did not sign you in."

    async def failing(request):
        return web.Response(status=500)

    provider.replies["/token"] = failing
    assert "status 500" in refusal_of(await employee.sign_on(account()))
    assert (await Visitor(remit).sign_in()).status == 303


async def test_a_providers_token_is_no_bearer_on_the_admin_listener(remit, provider, employee):
    await employee.sign_on(account("admin"))
    token = provider.token(account("admin"))

    assert (await remit.admin.holding(token).get("/me")).status == 401
    assert not await Visitor(remit, token).is_signed_in()
