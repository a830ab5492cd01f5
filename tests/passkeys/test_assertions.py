"""An assertion is good for what it signed, from whom, where and once."""

import json
from itertools import islice

import cbor2
import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.authenticator import PRESENT, VERIFIED, Passkey, decoded, encoded, sha256
from tests.support.refunds import approval_id, refund, status_of
from tests.support.visitor import Visitor

FAILED = (403, "presence_failed")
ODDITIES = [
    {"flags": PRESENT},
    {"flags": VERIFIED},
    {"origin": "https://remit.example.com"},
    {"origin": "http://localhost:1"},
    {"rp_id": "example.com"},
]


@pytest.fixture
async def asked(agent):
    return approval_id(await refund(agent))


def approve(person, approval, presence):
    return person.post(f"/approvals/{approval}/approve", {"presence": presence})


def add_role(person, presence, name="new"):
    return person.post("/roles", {"name": name, "permissions": [], "presence": presence})


async def sign_in(remit, passkey, challenge=None, **oddities):
    visitor = Visitor(remit)
    signed = passkey.sign(challenge or (await visitor.post("/sign-in/challenge")).ok(), **oddities)
    return (await visitor.post("/sign-in", passkey=json.dumps(signed))).status


async def test_an_unverified_user_or_another_site_can_neither_approve_sign_in_nor_enrol(remit, passkey, asked):
    for odd in ODDITIES:
        assert (await approve(remit.admin, asked, await passkey.presence(asked, **odd))).refusal == FAILED, odd
        assert await sign_in(remit, passkey, **odd) == 403, odd
        assert (await Passkey(remit.admin).enrol(**odd)).refusal == FAILED, odd

    assert (await approve(remit.admin, asked, await passkey.presence(asked))).ok()["proof"] == "passkey"
    assert await sign_in(remit, passkey) == 303


async def test_one_persons_passkey_or_challenge_is_of_no_use_to_another(remit, passkey, asked):
    other = await Passkey.enrolled(await remit.admin.add_person("*"))

    for signer, asker in [(other, other), (other, passkey), (passkey, other)]:
        presence = {"passkey": signer.sign(await asker.challenge(asked))}
        assert (await approve(remit.admin, asked, presence)).refusal == FAILED

    for handle in (passkey.user_handle, encoded(bytes(32)), encoded(b"short"), ""):
        other.user_handle = handle
        assert await sign_in(remit, other) == 403
    other.user_handle, other.credential_id = passkey.user_handle, passkey.credential_id
    assert await sign_in(remit, other) == 403


async def test_an_assertion_approves_only_the_calls_that_it_names(remit, agent, passkey, asked):
    second, third = [approval_id(await refund(agent, amount=amount)) for amount in (6, 7)]

    assert (await approve(remit.admin, second, await passkey.presence(asked))).refusal == FAILED
    one_more = {"ids": [asked, second, third], "presence": await passkey.presence(asked, second)}
    assert (await remit.admin.post("/approvals/approve", one_more)).refusal == FAILED
    reworded = await passkey.presence(asked)
    reworded["passkey"]["statement"] = (await passkey.challenge(second))["statement"]
    assert (await approve(remit.admin, second, reworded)).refusal == FAILED
    assert {await status_of(remit.admin, each) for each in (asked, second, third)} == {"pending"}

    both = {"ids": [asked, second], "presence": await passkey.presence(asked, second)}
    (await remit.admin.post("/approvals/approve", both)).ok()
    assert [(await refund(agent, amount=amount)).status for amount in (5, 6, 7)] == [200, 200, 428]


async def test_a_request_whose_digest_is_no_longer_the_signed_one_is_not_approved(remit, passkey, asked):
    presence = await passkey.presence(asked)
    await remit.sql("UPDATE approvals SET digest = repeat('0', 64)")

    assert (await approve(remit.admin, asked, presence)).refusal == FAILED


async def test_each_kind_of_challenge_serves_only_its_own_purpose(remit, agent, passkey, asked):
    admin = remit.admin
    assert (await approve(admin, asked, await passkey.presence())).refusal == FAILED

    for path, body in [
        ("/roles", {"name": "new", "permissions": []}),
        (f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_1"}),
        (f"/approvals/{asked}/deny", {}),
    ]:
        assert (await admin.post(path, {**body, "presence": await passkey.presence(asked)})).refusal == FAILED, path
    assert (await Passkey(admin).enrol(await passkey.presence(asked))).refusal == FAILED

    for challenge in (await Visitor(remit).post("/sign-in/challenge"), await admin.post("/me/passkeys/challenge")):
        assert (await add_role(admin, {"passkey": passkey.sign(challenge.ok())})).refusal == FAILED
    for challenge in (await passkey.challenge(), await passkey.challenge(asked)):
        assert await sign_in(remit, passkey, challenge) == 403

    assert await status_of(admin, asked) == "pending"
    (await add_role(admin, await passkey.presence())).ok()


async def test_a_challenge_is_good_once_and_for_five_minutes(remit, passkey):
    presence, signing_in = await passkey.presence(), (await Visitor(remit).post("/sign-in/challenge")).ok()
    (await add_role(remit.admin, presence)).ok()
    assert (await add_role(remit.admin, presence, "again")).refusal == FAILED
    assert [await sign_in(remit, passkey, signing_in) for _ in range(2)] == [303, 403]

    presence = await passkey.presence()
    await remit.sql("UPDATE challenges SET expires_at = expires_at - interval '5 minutes'")
    assert (await add_role(remit.admin, presence, "late")).refusal == FAILED


async def test_a_counter_that_does_not_advance_marks_a_copied_key(remit, passkey):
    assert [await sign_in(remit, passkey, count=count) for count in (5, 5, 0, 2**32 - 1)] == [303, 403, 403, 303]


async def test_a_passkey_that_was_removed_or_whose_holder_has_left_proves_nothing(remit, passkey, asked):
    presence = await passkey.presence(asked)
    leaver = await Passkey.enrolled(await remit.admin.add_person())
    assert (await leaver.person.delete(f"/me/passkeys/{passkey.id}")).status == 404

    (await remit.admin.delete(f"/me/passkeys/{passkey.id}")).ok()
    (await remit.admin.delete(f"/users/{leaver.person.id}")).ok()

    assert (await approve(remit.admin, asked, presence)).refusal == FAILED
    assert (await sign_in(remit, passkey), await sign_in(remit, leaver)) == (403, 403)


def mangled(credential):
    for junk in (None, 7, [], {}, "", "\0", "é", "AAAA", encoded(b"[]"), encoded(b"\x9f" * 2000), encoded(b"\xa0")):
        yield from ({**credential, name: junk} for name in credential)
        for name in credential["response"].keys() - {"userHandle"}:
            yield {**credential, "response": {**credential["response"], name: junk}}


async def test_a_malformed_credential_is_refused_without_an_error(remit, passkey):
    admin, visitor = remit.admin, Visitor(remit)
    signed, signing_in = (await passkey.presence())["passkey"], (await visitor.post("/sign-in/challenge")).ok()
    signing_in = passkey.sign(signing_in)

    for credential in mangled(signed["credential"]):
        assert (await add_role(admin, {"passkey": {**signed, "credential": credential}})).refusal == FAILED
    for credential in mangled(signing_in["credential"]):
        form = json.dumps({**signing_in, "credential": credential})
        assert (await visitor.post("/sign-in", passkey=form)).status == 403
    for statement in ("", "\0", "\ud800", "{}", "x" * 9000, None):
        assert (await add_role(admin, {"passkey": {**signed, "statement": statement}})).status in (403, 422)
    for form in ("{", "[]", "\0", "[" * 5000):
        assert (await visitor.post("/sign-in", passkey=form)).status == 422


async def test_a_malformed_or_oversized_passkey_is_not_enrolled(remit, passkey):
    made = Passkey(remit.admin).create((await remit.admin.post("/me/passkeys/challenge")).ok())

    for credential in islice(mangled(made["credential"]), 0, None, 5):
        body = {**made, "name": "Odd", "credential": credential, "presence": await passkey.presence()}
        assert (await remit.admin.post("/me/passkeys", body)).refusal == FAILED
    assert (await Passkey(remit.admin, id_length=9000).enrol()).refusal == FAILED
    assert (await passkey.enrol()).refusal == (409, "passkey_exists")


async def test_the_trail_alone_shows_that_this_key_approved_the_call_that_ran(remit, agent, passkey, asked):
    (await approve(remit.admin, asked, await passkey.presence(asked))).ok()
    ran = await refund(agent)
    (await remit.admin.delete(f"/me/passkeys/{passkey.id}")).ok()
    await remit.sql("DELETE FROM approvals")

    decision = await remit.admin.decision(ran)
    events = {event["action"]: event["detail"] for event in (await remit.admin.get("/events")).ok()["items"]}
    by, enrolment = events["approval_granted"]["by"], events["passkey_enrolled"]
    kept = by["assertion"]

    statement, client_data = json.loads(kept["statement"]), decoded(kept["client_data_json"])
    assert decision["verdict"] == "allow"
    assert statement["approves"] == [{"approval": decision["approval_id"], "digest": decision["call"]["digest"]}]
    assert statement["person"] == by["id"] == enrolment["by"]["id"]
    assert decoded(json.loads(client_data)["challenge"]) == sha256(kept["statement"].encode())
    assert json.loads(client_data)["origin"] == kept["origin"]

    data, cose = decoded(kept["authenticator_data"]), cbor2.loads(decoded(kept["public_key"]))
    assert kept["public_key"] == enrolment["public_key"]
    assert (data[:32], data[32] & VERIFIED) == (sha256(kept["rp_id"].encode()), VERIFIED)
    key = ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), b"\x04" + cose[-2] + cose[-3])
    key.verify(decoded(kept["signature"]), data + sha256(client_data), ec.ECDSA(hashes.SHA256()))
    with pytest.raises(InvalidSignature):
        key.verify(decoded(kept["signature"]), data + sha256(client_data + b" "), ec.ECDSA(hashes.SHA256()))
