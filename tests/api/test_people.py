"""Roles, people and their tokens."""

import pytest

from tests.support.clients import PASSWORD
from tests.support.stack import ADMIN_EMAIL

NEW_PASSWORD = "another long password"


@pytest.fixture
async def manager(remit):
    return await remit.admin.add_person("people:manage", "crm:*")


async def sign_in(remit, email, password=PASSWORD, **more):
    return await remit.admin.holding(None).post("/tokens", {"email": email, "password": password, **more})


async def test_a_token_is_listed_by_prefix_and_stops_when_revoked_or_expired(remit):
    revoked, expired = [(await sign_in(remit, ADMIN_EMAIL.upper())).ok() for _ in range(2)]
    assert (await remit.admin.holding(revoked["token"]).get("/me")).ok()["email"] == ADMIN_EMAIL

    (await remit.admin.delete(f"/tokens/{revoked['id']}")).ok()
    await remit.sql("UPDATE keys SET expires_at = now() WHERE id = $1", expired["id"])

    for token in (revoked, expired):
        assert (await remit.admin.holding(token["token"]).get("/me")).refusal == (401, "unauthenticated")
    listed = await remit.admin.get("/tokens")
    assert [bool(token["revoked_at"]) for token in listed.json["items"]] == [False, True, False]
    assert revoked["prefix"].encode() in listed.body
    assert revoked["token"].encode() not in listed.body


async def test_a_wrong_address_and_a_wrong_password_get_the_same_answer(remit):
    wrong_address, wrong_password = await sign_in(remit, "nobody@example.com"), await sign_in(remit, ADMIN_EMAIL, "no")
    assert (wrong_address.status, wrong_address.body) == (401, wrong_password.body)


async def test_guessing_is_throttled_across_gateways_and_leaves_presence_alone(remit, start_remit):
    other_node = remit.admin.holding(None)
    other_node.base_url = f"{(await start_remit()).admin_url}/api/v1"
    for _ in range(5):
        assert (await sign_in(remit, ADMIN_EMAIL, "a guess")).status == 401
        assert (await other_node.post("/tokens", {"email": ADMIN_EMAIL, "password": "a guess"})).status == 401

    assert (await sign_in(remit, ADMIN_EMAIL)).refusal == (429, "too_many_attempts")
    assert (await remit.admin.present("POST", "/roles", {"name": "reader", "permissions": []})).status == 201
    await remit.sql("UPDATE password_guesses SET until = now()")
    assert (await sign_in(remit, ADMIN_EMAIL)).status == 201


async def test_nobody_puts_into_a_role_what_they_lack(manager):
    for permissions, status in ((["crm:read", "crm:*"], 201), (["billing:refund"], 403), (["*"], 403)):
        wanted = {"name": f"role-{len(str(permissions))}", "permissions": permissions}
        assert (await manager.present("POST", "/roles", wanted)).status == status

    wider = {"permissions": ["people:manage", "crm:*", "trail:read"]}
    assert (await manager.present("PATCH", f"/roles/{manager.role}", wider)).refusal == (403, "exceeds_own_role")
    promoted = await manager.present("PATCH", f"/users/{manager.id}", {"role": "admin"})
    assert promoted.refusal == (403, "exceeds_own_role")


async def test_nobody_edits_a_person_or_a_role_that_exceeds_their_own(remit, manager):
    (admin_token,) = (await remit.admin.get("/tokens")).ok()["items"]
    for reply in (
        await manager.present("PATCH", f"/users/{remit.admin.id}", {"role": "member"}),
        await manager.present("PATCH", "/roles/admin", {"permissions": []}),
        await manager.delete(f"/users/{remit.admin.id}"),
        await manager.delete(f"/tokens/{admin_token['id']}"),
    ):
        assert reply.refusal == (403, "exceeds_own_role")


async def test_widening_needs_presence_and_narrowing_does_not(remit, manager):
    role, person = f"/roles/{manager.role}", f"/users/{manager.id}"
    for path, wider in ((role, {"permissions": ["*"]}), (person, {"role": "admin"}), (person, {"email": "a@b.c"})):
        assert (await remit.admin.patch(path, wider)).refusal == (403, "presence_required")

    assert (await remit.admin.patch(role, {"permissions": ["crm:read"]})).ok()["permissions"] == ["crm:read"]
    assert (await remit.admin.patch(person, {"role": "member"})).ok()["permissions"] == []
    assert (await manager.get("/roles")).refusal == (403, "permission_required")


async def test_the_last_admin_stays_even_if_another_is_only_invited(remit):
    (await remit.admin.present("POST", "/users", {"email": "invited@example.com", "role": "admin"})).ok()
    me = f"/users/{remit.admin.id}"
    for reply in (
        await remit.admin.delete(me),
        await remit.admin.patch(me, {"role": "member"}),
        await remit.admin.patch("/roles/admin", {"permissions": ["people:manage"]}),
    ):
        assert reply.refusal == (409, "last_admin")

    await remit.admin.add_person("*")
    assert (await remit.admin.delete(me)).ok()["offboarded_at"]


async def test_only_a_person_changes_their_own_password_and_their_other_tokens_then_stop(remit, manager):
    other = manager.holding((await sign_in(remit, manager.email)).ok()["token"])
    assert (await remit.admin.present("PATCH", f"/users/{manager.id}", {"password": NEW_PASSWORD})).status == 422

    (await manager.present("PUT", "/me/password", {"password": NEW_PASSWORD})).ok()

    assert [(await person.get("/me")).status for person in (manager, other)] == [200, 401]
    assert [(await sign_in(remit, manager.email, word)).status for word in (PASSWORD, NEW_PASSWORD)] == [401, 201]


async def test_an_invitation_sets_one_password_and_does_nothing_else(remit):
    added = (await remit.admin.present("POST", "/users", {"email": "new@example.com", "role": "admin"})).ok()
    assert added["invitation_url"].endswith(added["invitation_token"])
    invited = remit.admin.holding(added["invitation_token"])
    assert (await invited.get("/agents")).status == 401

    (await invited.put("/me/password", {"password": NEW_PASSWORD})).ok()

    assert (await invited.put("/me/password", {"password": PASSWORD})).status == 401
    assert (await sign_in(remit, "new@example.com", NEW_PASSWORD)).status == 201
    assert (await remit.admin.present("POST", f"/users/{added['id']}/invitation")).refusal == (409, "not_invited")


async def test_an_invitation_does_not_outlive_a_promotion_or_a_newer_one(remit, manager):
    first = (await manager.present("POST", "/users", {"email": "new@example.com", "role": "member"})).ok()
    second = (await manager.present("POST", f"/users/{first['id']}/invitation")).ok()
    accept = {"password": NEW_PASSWORD}
    assert (await manager.holding(first["invitation_token"]).put("/me/password", accept)).status == 401

    (await remit.admin.present("PATCH", f"/users/{first['id']}", {"role": "admin"})).ok()

    assert (await manager.holding(second["invitation_token"]).put("/me/password", accept)).status == 401


async def test_offboarding_revokes_everything_and_frees_the_address(remit, manager):
    agent = await manager.agent()
    asked = await agent.delete("/crm/contacts/7")

    (await remit.admin.delete(f"/users/{manager.id}")).ok()

    assert (await agent.get("/crm/contacts/7")).refusal == (401, "agent_revoked")
    assert (await manager.get("/me")).status == 401
    assert (await sign_in(remit, manager.email)).status == 401
    assert (await remit.admin.get(f"/approvals/{asked.json['approval']['id']}")).ok()["status"] == "void"
    again = (await remit.admin.present("POST", "/users", {"email": manager.email, "role": "member"})).ok()
    assert again["id"] != manager.id


async def test_an_address_in_two_organizations_must_name_one(remit):
    await remit.found("other", ADMIN_EMAIL)

    assert (await sign_in(remit, ADMIN_EMAIL)).refusal == (422, "organization_required")
    token = (await sign_in(remit, ADMIN_EMAIL, organization="other")).ok()["token"]
    assert (await remit.admin.holding(token).get("/me")).ok()["organization"] == "other"
