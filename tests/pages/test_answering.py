"""Approving and denying, and the forms that must do neither."""

import pytest

from tests.support.clients import PASSWORD
from tests.support.visitor import Visitor, page_of


@pytest.fixture
async def path(agent):
    return page_of(await agent.delete("/crm/contacts/7"))


@pytest.fixture
def status(remit, path):
    async def look():
        return (await remit.admin.get(path)).ok()["status"]

    return look


async def test_approving_lets_the_call_run_once_and_a_repeat_says_that_it_ran(remit, visitor, agent, path):
    assert path.encode() in (await visitor.get("/")).body

    assert (await visitor.submit(path, answer="approve", password=PASSWORD)).headers["Location"] == path
    assert b"may make this call once" in (await visitor.get(path)).body
    assert b"Nothing is waiting" in (await visitor.get("/")).body
    assert (await remit.admin.outcome(await agent.delete("/crm/contacts/7")))["status"] == 200

    assert b"and used" in (await visitor.get(path)).body
    assert b"already ran" in (await visitor.get(page_of(await agent.delete("/crm/contacts/7")))).body


async def test_a_cookie_alone_approves_nothing(visitor, path, status):
    for password in ({}, {"password": ""}, {"password": "not the password"}):
        assert (await visitor.submit(path, answer="approve", **password)).status == 403
    await visitor.get(f"{path}?answer=approve&form_token={await visitor.form_token()}")

    assert await status() == "pending"


async def test_a_form_without_its_own_token_changes_nothing(visitor, stranger, path, status):
    await stranger.sign_in()

    for token in ({}, {"form_token": "é"}, {"form_token": await stranger.form_token()}):
        for answer in ("approve", "deny"):
            assert (await visitor.post(path, answer=answer, password=PASSWORD, **token)).status == 403
        assert (await visitor.post("/sign-out", **token)).status == 403

    assert await status() == "pending"
    assert await visitor.is_signed_in()


async def test_a_form_from_another_origin_changes_nothing(remit, visitor, stranger, path, status):
    form = {"answer": "approve", "password": PASSWORD, "form_token": await visitor.form_token()}

    # The agents' listener shares the cookie's host, and serves whatever an upstream sends.
    for origin in ("https://example.com", "null", remit.agents_url, f"{remit.admin_url}.example.com"):
        assert (await visitor.post(path, origin, **form)).status == 403
        assert (await stranger.sign_in(origin=origin)).status == 403

    assert (await status(), stranger.cookie) == ("pending", None)


async def test_a_denial_needs_no_password_carries_its_note_to_the_agent_and_is_final(visitor, agent, path, upstream):
    assert (await visitor.submit(path, answer="deny", note="Archive <b>it</b> instead")).status == 303

    assert b"Archive &lt;b&gt;it&lt;/b&gt; instead" in (await visitor.get(path)).body
    assert (await visitor.submit(path, answer="approve", password=PASSWORD)).status == 409
    refused = await agent.delete("/crm/contacts/7")
    assert refused.refusal == (403, "approval_denied")
    assert b"Archive <b>it</b> instead" in refused.body
    assert upstream.seen == []


async def test_to_those_who_may_not_answer_a_request_does_not_exist(remit, path, status):
    for person in (await remit.admin.add_person("crm:write"), await remit.found("second")):
        outsider = Visitor(remit)
        await outsider.sign_in(person.email)

        assert b"Nothing is waiting" in (await outsider.get("/")).body
        for hidden in (path, f"{path}/body", "/approvals/not-an-id"):
            assert (await outsider.get(hidden)).status == 404
        for answer in ("approve", "deny"):
            assert (await outsider.submit(path, answer=answer, password=PASSWORD)).status == 404

    assert await status() == "pending"


async def test_no_page_can_be_framed_cached_or_made_to_run_another_script(visitor, path):
    for each in ("/", "/sign-in", path, f"{path}/body", "/nowhere"):
        headers = (await visitor.get(each)).headers
        policy = set(headers["Content-Security-Policy"].split("; "))
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= policy
        assert {rule for rule in policy if rule.startswith("script-src")} == {"script-src 'self'"}
        assert (headers["Cache-Control"], headers["X-Content-Type-Options"]) == ("no-store", "nosniff")
