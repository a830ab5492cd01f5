"""Deactivating offboards, coming back restores nothing, and nobody is taken over."""

import pytest

from tests.support.authenticator import Passkey
from tests.support.clients import PASSWORD
from tests.support.forms import visiting
from tests.support.scim import USER, shown, signed_in


async def test_reactivating_brings_back_nothing_that_deactivating_took(remit, directory, admin):
    sam = await signed_in(admin, await directory.user("sam@example.com"))
    await directory.group("Readers", sam.id)
    agent, browser = await sam.agent(), await visiting(remit, sam)
    await Passkey.enrolled(sam)
    assert (await agent.get("/crm/contacts")).status == (await browser.get("/agents")).status == 200

    for active in (False, True):
        assert (await directory.set(f"/Users/{sam.id}", active=active)).ok()["active"] is active
        assert (await agent.get("/crm/contacts")).status == (await sam.get("/me")).status == 401
        assert (await admin.get(agent.path)).ok()["revoked_at"]
        assert (await browser.get("/agents")).status == 303
        assert (await admin.holding(None).post("/tokens", {"email": sam.email, "password": PASSWORD})).status == 401
        assert await remit.sql("TABLE passkeys") == []
    assert await shown(admin, sam.id) == "reader"


async def test_deleting_offboards_and_erases_the_profile(remit, directory, admin):
    sam = await signed_in(admin, await directory.user("sam@example.com", displayName="Sam Support"))
    readers = await directory.group("Readers", sam.id)
    agent = await sam.agent()

    assert (await directory.delete(f"/Users/{sam.id}")).status == 204

    assert (await agent.get("/crm/contacts")).status == 401
    assert (await directory.set(f"/Users/{sam.id}", active=True)).status == 404
    await directory.join(readers, sam.id)
    assert await directory.members(readers) == set()
    assert "Sam Support" not in str(await remit.sql("SELECT array_agg(attributes)::text FROM directory_profiles"))


async def test_someone_with_a_role_from_elsewhere_can_be_offboarded_but_comes_back_without_it(directory, admin):
    auditor = await admin.add_person("trail:read")

    (await directory.set(f"/Users/{auditor.id}", active=False)).ok()
    assert (await auditor.get("/me")).status == 401
    (await directory.set(f"/Users/{auditor.id}", active=True)).ok()
    assert await shown(admin, auditor.id, "permissions") == []


async def test_a_directory_does_not_undo_an_offboarding_by_hand(directory, admin):
    sam = await directory.user("sam@example.com")
    (await admin.delete(f"/users/{sam}")).ok()

    assert (await directory.set(f"/Users/{sam}", active=False)).status == 200
    assert (await directory.set(f"/Users/{sam}", active=True)).status == 403
    anew = (await admin.present("POST", "/users", {"email": "sam@example.com", "role": "member"})).ok()["id"]
    assert await directory.find("Users", 'userName eq "sam@example.com"') == [anew]


async def test_an_offboarding_by_hand_sticks_though_the_directory_came_first(remit, directory, admin):
    sam, browser = await directory.user("sam@example.com", active=False), await visiting(remit, admin)
    offered = f"/people/{sam}/offboard".encode() in (await browser.get(f"/people/{sam}")).body
    (await admin.delete(f"/users/{sam}")).ok()

    assert [(await directory.set(f"/Users/{sam}", active=active)).status for active in (False, True)] == [200, 403]
    assert offered
    assert [event["action"] for event in (await admin.get("/events")).ok()["items"]].count("person_offboarded") == 2


@pytest.mark.parametrize("at_once", [True, False])
async def test_a_leaver_is_renamed_as_entra_does_it_and_keeps_their_address(directory, admin, at_once):
    sam = await directory.user("sam@example.com")
    user, renamed = f"/Users/{sam}", {"userName": "5f0c9sam@example.com"}
    (await directory.set(user, active=False, **(renamed if at_once else {}))).ok()

    assert (await directory.set(user, **renamed)).ok()["userName"] == renamed["userName"]
    assert await shown(admin, sam, "email") == "sam@example.com"
    for name in ("sam@example.com", renamed["userName"]):
        rehired = await directory.post("/Users", {"schemas": [USER], "userName": name})
        assert rehired.status == 409 and f"{user}. If they are back, set active to true" in rehired.json["detail"]
    assert (await directory.set(user, active=True, userName="sam@example.com")).ok()["active"] is True


async def test_a_put_that_leaves_out_active_reactivates_nobody(directory):
    sam = await directory.user("sam@example.com", active=False)

    assert (await directory.put(f"/Users/{sam}", {"schemas": [USER], "userName": "sam"})).ok()["active"] is False


@pytest.mark.parametrize("has", ["a password", "a role that is not mapped"])
async def test_a_directory_cannot_change_the_address_of_someone_with(directory, admin, has):
    (await admin.present("POST", "/roles", {"name": "auditor", "permissions": ["trail:read"]})).ok()
    kept = {"role": "admin", "password": PASSWORD} if has == "a password" else {"role": "auditor"}
    person = (await admin.present("POST", "/users", {"email": "kept@example.com", **kept})).ok()["id"]
    taken = {"schemas": [USER], "userName": "other@example.com"}

    assert (await directory.put(f"/Users/{person}", taken)).status == 403
    assert (await directory.set(f"/Users/{person}", emails=[{"value": "other@example.com"}])).status == 403
    assert (await shown(admin, person, "email"), await shown(admin, person, "offboarded_at")) == (
        "kept@example.com",
        None,
    )


async def test_nothing_about_a_name_holds_up_a_deactivation(directory, admin):
    clashing = await directory.user("sam@example.com")
    shadowed = await directory.user("kim@example.com", emails=[{"value": "k@example.com"}])
    (await admin.present("POST", "/users", {"email": "kim@example.com", "role": "member"})).ok()

    (await directory.set(f"/Users/{clashing}", active=False, userName=admin.email)).ok()
    (await directory.set(f"/Users/{shadowed}", active=False)).ok()

    assert await shown(admin, clashing, "offboarded_at")
    assert await shown(admin, shadowed, "offboarded_at")


async def test_a_new_address_voids_the_invitation_that_went_to_the_old(directory, admin):
    sam = await directory.user("sam@example.com")
    invitation = (await admin.present("POST", f"/users/{sam}/invitation")).ok()["invitation_token"]

    (await directory.set(f"/Users/{sam}", userName="s@example.com")).ok()

    assert (await admin.holding(invitation).put("/me/password", {"password": PASSWORD})).status == 401


async def test_a_deactivation_is_applied_even_while_the_organizations_lock_is_stuck(remit, directory, admin):
    sam = await directory.user("sam@example.com")
    async with remit.as_owner() as owner, owner.transaction():
        await owner.execute("SELECT set_config('remit.organization', id::text, true) FROM organizations")
        await owner.execute("SELECT lock_organization(false)")
        assert (await directory.set(f"/Users/{sam}", active=False)).status == 503
        assert await shown(admin, sam, "offboarded_at")

    assert (await directory.set(f"/Users/{sam}", active=False)).status == 200
