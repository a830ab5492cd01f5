"""People and roles."""

import re

from yarl import URL

from tests.support.clients import PASSWORD
from tests.support.forms import confirmed, copyable, send_again, text_of, visiting


async def test_a_new_link_replaces_the_first_invitation_and_outlasts_a_reload(remit, visitor):
    added = await confirmed(visitor, "/people", "which holds nothing", email="new@example.com", role="member")
    (person,) = (await remit.admin.get("/users?email=new@example.com")).ok()["items"]
    shown = text_of(await visitor.get(f"/people/{person['id']}"))
    assert "Make a new link" in shown
    form = {"again": person["id"], "form_id": re.search(r'name="form_id" value="(.*?)"', shown)[1]}
    again = await confirmed(visitor, "/people", "new invitation link for new@example.com", **form)
    assert (await visitor.submit("/people", password=PASSWORD, **form)).status == 409

    for page, status in ((added, 404), (again, 303)):
        token = URL(copyable(page, "Invitation link")).query["token"]
        assert (await visitor.post(f"/invitation?token={token}", password=PASSWORD)).status == status
        assert token not in text_of(await visitor.get("/people"))


async def test_a_refused_form_keeps_what_was_typed(remit):
    manager = await visiting(remit, await remit.admin.add_person("people:manage"))
    for path, form, status, kept in [
        ("/people", {"email": remit.admin.email, "role": "member"}, 409, f'value="{remit.admin.email}"'),
        ("/people", {"email": "new@example.com", "role": "admin"}, 403, "<option selected>admin"),
        ("/people/roles", {"name": "wide", "permissions": "crm:*"}, 403, "crm:*</textarea>"),
        ("/people/roles/member", {"permissions": "</textarea>"}, 422, "&lt;/textarea&gt;</textarea>"),
    ]:
        page = await manager.submit(path, password=PASSWORD, **form)
        assert (page.status, kept in page.body.decode()) == (status, True), form


async def test_widening_a_role_or_a_person_takes_presence_and_narrowing_does_not(remit, visitor):
    person = await remit.admin.add_person()
    await confirmed(
        visitor, "/people/roles", "holds crm:read, crm:write", name="help", permissions="crm:write,\ncrm:read"
    )
    await confirmed(visitor, f"/people/{person.id}", f"Give {person.email} the role help", role="help")
    await confirmed(visitor, "/people/roles/help", "exactly crm:*", permissions="crm:*")
    assert (await visitor.submit("/people/roles/help", permissions="crm:read")).status == 303

    assert (await person.get("/me")).ok()["permissions"] == ["crm:read"]
    assert "crm:read</textarea>" in text_of(await visitor.get("/people/roles/help"))
    assert (await confirmed(visitor, f"/people/{person.id}/reset-passkeys", "Remove every passkey")).status == 303


async def test_offboarding_takes_a_second_step_and_spares_the_last_admin(remit, visitor):
    person = await remit.admin.add_person()
    path = f"/people/{person.id}/offboard"
    asking = await visitor.submit(path)
    assert (await person.get("/me")).status == 200

    await send_again(visitor, path, asking, sure="yes")
    assert (await person.get("/me")).status == 401
    assert (await visitor.submit(f"/people/{remit.admin.id}/offboard", sure="yes")).status == 409


async def test_an_operator_only_looks_and_a_member_does_not(remit):
    admin = f"/people/{remit.admin.id}"
    for permissions, looking in (((), 403), (("workloads:manage",), 200)):
        visitor = await visiting(remit, await remit.admin.add_person(*permissions))
        assert [(await visitor.get(path)).status for path in ("/people", admin, "/people/roles")] == [
            looking,
            looking,
            403,
        ]
        form = {"email": "a@example.com", "role": "member", "name": "x", "required": "no", "sure": "yes"}
        for path in (
            "/people",
            "/people/roles",
            "/people/passkeys",
            admin,
            f"{admin}/offboard",
            f"{admin}/reset-passkeys",
        ):
            assert (await visitor.submit(path, password=PASSWORD, **form)).status == 403, path


async def test_requiring_passkeys_takes_one_of_ones_own_and_a_password_cannot_undo_it(remit, visitor):
    assert "add a passkey of your own" in text_of(await visitor.get("/people/passkeys"))
    refused = await visitor.submit("/people/passkeys", required="yes")
    assert (refused.status, "Passkeys are optional" in text_of(refused)) == (409, True)

    await remit.sql("""
        INSERT INTO passkeys (organization_id, person_id, name, credential_id, public_key, sign_count)
        SELECT organization_id, id, 'phone', 'id', 'key', 0 FROM people
    """)
    assert (await visitor.submit("/people/passkeys", required="yes")).status == 303
    assert (await confirmed(visitor, "/people/passkeys", "Stop requiring passkeys", required="no")).status == 403
    assert "Passkeys are required" in text_of(await visitor.get("/people/passkeys"))
