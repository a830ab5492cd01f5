"""Where passkeys are required, a stolen password leads to no proof of presence."""

import pytest

from tests.support.authenticator import Passkey
from tests.support.clients import PASSWORD
from tests.support.refunds import approval_id, refund, status_of
from tests.support.visitor import Visitor

BARRED = (403, "passkey_required")


def require(person, required=True, **more):
    return person.patch("/organization", {"require_passkeys": required, **more})


async def test_requiring_them_takes_every_permission_and_a_passkey_and_stopping_takes_its_proof(remit):
    assert (await require(remit.admin)).refusal == (409, "no_passkey")
    manager = await Passkey.enrolled(await remit.admin.add_person("people:manage"))
    assert (await require(manager.person)).refusal == (403, "permission_required")
    passkey, elsewhere = await Passkey.enrolled(remit.admin), await remit.found("second")

    (await require(remit.admin)).ok()

    assert not (await elsewhere.get("/me")).ok()["passkeys_required"]
    assert (await require(remit.admin, False)).refusal == (403, "presence_required")
    assert (await require(remit.admin, False, presence={"password": PASSWORD})).refusal == BARRED
    (await require(remit.admin, False, presence=await passkey.presence())).ok()
    await remit.admin.agent()


async def test_a_password_with_a_token_and_a_cookie_from_before_gets_nowhere(remit, agent, passkey):
    admin, visitor, asked = remit.admin, Visitor(remit), approval_id(await refund(agent))
    await visitor.sign_in()
    (await admin.delete(f"/me/passkeys/{(await Passkey.enrolled(admin)).id}")).ok()
    assert not await visitor.is_signed_in()  # the removed passkey may have made that sign-in
    await visitor.sign_in()
    (await require(admin)).ok()

    assert (await admin.delete(f"/me/passkeys/{passkey.id}")).refusal == (409, "last_passkey")
    assert (await Passkey(admin).enrol()).refusal == BARRED
    for method, path, body in [
        ("POST", f"/approvals/{asked}/approve", {}),
        ("POST", f"{agent.path}/approvals", {"tool": "crm_refund", "resource": "ch_1"}),
        ("POST", f"/users/{admin.id}/passkeys/reset", {}),
        ("POST", f"/users/{admin.id}/invitation", {}),
        ("POST", "/users", {"email": "new@example.com", "role": "admin", "password": PASSWORD}),
        ("PUT", "/me/password", {"password": "another long password"}),
    ]:
        assert (await admin.present(method, path, body)).refusal == BARRED, path
    assert (await admin.post("/tokens", {"email": admin.email, "password": PASSWORD})).refusal == BARRED
    assert (await Visitor(remit).sign_in()).status == 403
    for path in (f"/approvals/{asked}", "/account/tokens", "/account/password"):
        form = {"answer": "approve", "password": PASSWORD, "new_password": "another long password"}
        assert (await visitor.submit(path, **form)).status == 403, path

    assert await status_of(admin, asked) == "pending"
    (await admin.post(f"/approvals/{asked}/approve", {"presence": await passkey.presence(asked)})).ok()


@pytest.mark.parametrize("lost_one", [False, True], ids=["new", "reset"])
async def test_for_someone_with_no_passkey_a_password_enrols_the_first_and_does_no_more(remit, passkey, lost_one):
    person = await remit.admin.add_person()
    (await require(remit.admin)).ok()
    if lost_one:
        await Passkey.enrolled(person)
        reset = f"/users/{person.id}/passkeys/reset"
        assert (await remit.admin.post(reset)).refusal == (403, "presence_required")
        (await remit.admin.post(reset, {"presence": await passkey.presence()})).ok()
        person.token = (await person.post("/tokens", {"email": person.email, "password": PASSWORD})).ok()["token"]

    assert (await Visitor(remit).sign_in(person.email)).status == 303
    assert (await person.present("POST", "/agents", {"agent_key": "mine"})).refusal == BARRED
    assert (await Passkey(person).enrol(None)).refusal == (403, "presence_required")
    first = await Passkey.enrolled(person)

    assert (await Passkey(person).enrol()).refusal == BARRED
    await Passkey.enrolled(person, await first.presence())
