"""Signing in and out, and invitations."""

from urllib.parse import quote

from gateway.control.passwords import MOST_GUESSES
from tests.support.clients import PASSWORD
from tests.support.stack import ADMIN_EMAIL, CRM
from tests.support.visitor import Visitor, cookie_of


async def test_a_wrong_password_and_an_unknown_address_get_the_same_page(stranger):
    wrong = await stranger.sign_in(password="not the password")
    unknown = await stranger.sign_in("nobody@example.com")

    assert (wrong.status, unknown.status, stranger.cookie) == (401, 401, None)
    assert b"The e-mail address or the password is wrong." in wrong.body
    assert wrong.body.replace(b"admin@", b"nobody@") == unknown.body
    assert b"not the password" not in wrong.body


async def test_odd_input_is_refused_and_comes_back_only_as_text(stranger):
    for email in ('"><script>alert(1)</script>', "a\0b@example.com", "", "x" * 100_000):
        reply = await stranger.sign_in(email, organization=email)
        assert reply.status == 401
        assert b"<script>" not in reply.body
    assert (await stranger.sign_in(password="x" * 2000)).status == 422


async def test_guessing_is_cut_off(stranger):
    for _ in range(MOST_GUESSES):
        assert (await stranger.sign_in(password="a guess")).status == 401

    assert (await stranger.sign_in()).status == 429
    assert stranger.cookie is None


async def test_someone_in_several_organizations_is_asked_which_only_after_their_password(remit, stranger):
    await remit.found("second", ADMIN_EMAIL)

    assert b"second" not in (await stranger.sign_in(password="a guess")).body
    asked = await stranger.sign_in()
    assert (asked.status, stranger.cookie) == (422, None)
    assert b"default, second" in asked.body
    assert b'name="organization"' in asked.body
    assert b'value="second"' in (await stranger.sign_in(password="a slip", organization="second")).body

    assert (await stranger.sign_in(organization=" Second ")).status == 303
    signed_in_to = "SELECT o.name FROM trail JOIN organizations o ON o.id = organization_id ORDER BY seq DESC LIMIT 1"
    assert (await remit.sql(signed_in_to))[0]["name"] == "second"


async def test_next_leads_back_to_the_page_that_was_asked_for_and_never_off_the_site(stranger):
    wanted = "/approvals/0193a5b0-0000-7000-8000-000000000000"
    form = (await stranger.get(wanted)).headers["Location"]
    assert (await stranger.sign_in(path=form)).headers["Location"] == wanted

    for elsewhere in (
        "https://example.com",
        "//example.com",
        "//example",
        "/\\example.com",
        "/\t/example.com",
        "/.//example.com",
        "javascript:alert(1)",
        "/a\r\nSet-Cookie: b=c",
        "/a\n",
        "",
    ):
        reply = await stranger.sign_in(path=f"/sign-in?next={quote(elsewhere, safe='')}")
        assert reply.headers["Location"] == "/", elsewhere


async def test_the_cookie_is_kept_from_scripts_other_sites_and_plain_http(stranger, start_remit):
    behind_tls = await start_remit(f"public_url: {{admin: 'https://remit.example.com'}}\n{CRM}")

    for visitor, secure in [(stranger, False), (Visitor(behind_tls), True)]:
        cookie = cookie_of(await visitor.sign_in())
        assert (cookie["httponly"], cookie["samesite"], bool(cookie["secure"])) == (True, "Lax", secure)
        assert (cookie["max-age"], cookie["domain"]) == (str(12 * 3600), "")


async def test_a_cookie_is_no_api_token_and_no_token_is_a_cookie(remit, visitor, agent):
    assert (await remit.admin.holding(visitor.cookie).get("/me")).status == 401
    for token in (remit.admin.token, agent.token):
        assert not await Visitor(remit, token).is_signed_in()


async def test_signing_out_ends_that_sign_in_on_the_server_and_no_other(visitor, stranger):
    await stranger.sign_in()

    reply = await visitor.submit("/sign-out")

    assert (reply.headers["Location"], cookie_of(reply)["max-age"]) == ("/sign-in", "0")
    assert not await visitor.is_signed_in()
    assert await stranger.is_signed_in()


async def test_an_invitation_link_sets_a_password_once(remit, stranger):
    invited = (await remit.admin.present("POST", "/users", {"email": "new@example.com", "role": "member"})).ok()
    link = invited["invitation_url"].removeprefix(remit.gateway.admin_url)

    assert b"new@example.com" in (await stranger.get(link)).body
    assert not await Visitor(remit, link.partition("=")[2]).is_signed_in()
    assert (await stranger.post(link, password="short")).status == 422
    assert (await stranger.post(link, "https://example.com", password=PASSWORD)).status == 403
    assert (await stranger.post(link, password=PASSWORD)).headers["Location"] == "/sign-in"

    for dead in (link, "/invitation", f"/invitation?token={remit.admin.token}"):
        assert (await stranger.post(dead, password="someone else's choice")).status == 404
    await stranger.sign_in("new@example.com")
    assert await stranger.is_signed_in()


async def test_a_path_that_leads_nowhere_gets_a_page_with_a_way_back(stranger):
    reply = await stranger.get("/nothing")

    assert (reply.status, b"There is no such page." in reply.body, b'href="/"' in reply.body) == (404, True, True)
