"""How someone without a password comes by a passkey, and by a token for the command line."""

import json
import time

import pytest
from yarl import URL

from tests.support.clients import PASSWORD
from tests.support.command_line import ASKING, VERIFIER, code_in
from tests.support.scripted_provider import Employee, account, refusal_of
from tests.support.visitor import Visitor


@pytest.fixture
async def newcomer(employee):
    await employee.sign_on(account())
    return employee


@pytest.fixture
async def enrolled(newcomer):
    assert (await newcomer.enrol(voucher=await newcomer.voucher(account()))).status == 303
    return newcomer


def exchange(remit, code, verifier=VERIFIER):
    return remit.admin.holding(None).post("/tokens/exchange", {"code": code, "verifier": verifier})


async def test_a_cookie_alone_enrols_nothing(remit, newcomer):
    for proof in ({}, {"password": PASSWORD}, {"voucher": "made.up"}, {"voucher": newcomer.attempt}):
        assert (await newcomer.enrol(**proof)).status != 303, proof

    assert await remit.sql("SELECT FROM passkeys") == []


async def test_only_a_fresh_sign_in_of_the_same_person_is_vouched_for(remit, provider, newcomer):
    asked, now = URL(await newcomer.begin("afresh=1")).query, int(time.time())
    assert (asked["prompt"], asked["max_age"]) == ("login", "0")
    await Employee(remit, provider).sign_on(account("colleague"))

    for auth_time in (None, now - 120, now + 3600, str(now), True):
        assert "auth_time" in refusal_of(await newcomer.sign_on(account(auth_time=auth_time), "afresh=1"))
    for other in ("colleague", "stranger"):
        assert "someone else" in refusal_of(await newcomer.sign_on(account(other, auth_time=now), "afresh=1"))


async def test_a_voucher_is_for_one_browser_five_minutes_and_one_first_passkey(remit, provider, newcomer):
    elsewhere, late = Employee(remit, provider), await newcomer.voucher(account())
    await elsewhere.sign_on(account())
    await remit.sql("UPDATE challenges SET expires_at = expires_at - interval '5 minutes'")
    voucher, spare = await newcomer.voucher(account()), await newcomer.voucher(account())

    assert "no longer fresh" in refusal_of(await newcomer.enrol(voucher=late))
    assert "no longer fresh" in refusal_of(await elsewhere.enrol(voucher=voucher))
    assert (await newcomer.enrol(voucher=voucher)).status == 303
    assert "Confirm with that" in refusal_of(await newcomer.enrol(voucher=spare))
    await remit.sql("DELETE FROM passkeys")
    assert "no longer fresh" in refusal_of(await newcomer.enrol(voucher=voucher))
    (event,) = [it for it in (await remit.admin.get("/events")).ok()["items"] if it["action"] == "passkey_enrolled"]
    assert event["detail"]["by"]["proof"] == "provider"


async def test_the_provider_is_no_proof_for_someone_who_has_a_password(employee):
    await employee.sign_on(account("admin"))
    reply = await employee.sign_on(account("admin", auth_time=int(time.time())), "afresh=1")

    assert "Confirm with that" in refusal_of(reply)


async def test_they_get_no_way_in_that_goes_round_the_provider(remit, enrolled):
    stranger = Visitor(remit)
    signed = enrolled.passkey.sign((await stranger.post("/sign-in/challenge")).ok())

    assert "Use single sign-on" in refusal_of(await stranger.post("/sign-in", passkey=json.dumps(signed)))
    assert "have no password" in refusal_of(await enrolled.submit_present("/account/password", new_password=PASSWORD))


async def test_a_code_takes_presence_and_is_good_once_with_its_verifier(remit, enrolled):
    assert "Refresh" not in (await enrolled.get(ASKING)).headers
    assert (await enrolled.submit(ASKING)).status == 403
    code = code_in(await enrolled.submit_present(ASKING))

    assert (await exchange(remit, code, "w" * 43)).status == 401
    assert (await exchange(remit, code[:-1])).status == 401
    holder = remit.admin.holding((await exchange(remit, code)).ok()["token"])
    assert (await exchange(remit, code)).status == 401
    assert (await holder.get("/me")).ok()["email"] == "newcomer@example.com"
    for send in (holder.request, holder.present):
        assert (await send("POST", "/agents", {"agent_key": "bot"})).refusal == (403, "passkey_required")


async def test_a_code_dies_with_an_offboarding(remit, enrolled):
    code = code_in(await enrolled.submit_present(ASKING))
    (link,) = await remit.sql("SELECT person_id FROM identities")
    (await remit.admin.delete(f"/users/{link['person_id']}")).ok()

    assert (await exchange(remit, code)).status == 401


async def test_a_code_can_be_sent_nowhere_but_to_a_port(newcomer):
    for odd in ({"port": "80@example.com"}, {"port": "80"}, {"state": "a;b"}, {"challenge": ""}, {"ttl": "9" * 30}):
        assert (await newcomer.get(str(URL(ASKING).update_query(odd)))).status == 422, odd


async def test_a_cookie_cannot_remove_the_last_passkey_to_make_way_for_a_first(remit, enrolled):
    (passkey,) = await remit.sql("SELECT id FROM passkeys")
    reply = await enrolled.submit(f"/account/passkeys/{passkey['id']}/remove", sure="yes")

    assert b"this passkey is your last" in reply.body
    assert len(await remit.sql("TABLE passkeys")) == 1
