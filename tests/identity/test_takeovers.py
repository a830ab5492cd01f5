"""Whoever adds or edits a person gains nothing when a provider or a directory later speaks of them."""

import pytest

from tests.support.authenticator import Passkey
from tests.support.clients import PASSWORD, Person
from tests.support.forms import visiting
from tests.support.scim import Directory, shown
from tests.support.scripted_provider import account

MAPPED = "create_people: true, roles: {Admins: admin, Readers: reader, 'id:7f3a': admin}"
BOSS = "boss@example.com"


@pytest.fixture
async def manager(remit, employee, configure):
    await configure(MAPPED)
    (await remit.admin.present("POST", "/roles", {"name": "reader", "permissions": ["crm:read"]})).ok()
    return await remit.admin.add_person("people:manage", "crm:read")


def password_sign_in(remit):
    return remit.admin.holding(None).post("/tokens", {"email": BOSS, "password": PASSWORD})


async def added(sponsor, role="member", **more):
    return (await sponsor.present("POST", "/users", {"email": BOSS, "role": role, **more})).ok()


async def sponsored(remit, sponsor, role="member", invited=False):
    if invited:
        person = await added(sponsor, role)
        (await sponsor.holding(person["invitation_token"]).put("/me/password", {"password": PASSWORD})).ok()
    else:
        person = await added(sponsor, role, password=PASSWORD)
    token = (await password_sign_in(remit)).ok()["token"]
    return Person(remit.http, remit.admin_url, remit.agents_url, token, person["id"], BOSS)


@pytest.mark.parametrize("invited", [False, True])
@pytest.mark.parametrize("by", ["directory", "claim", "link"])
async def test_nothing_that_a_sponsor_planted_outlasts(remit, manager, employee, by, invited):
    boss = await sponsored(remit, manager, "reader", invited)
    agent, browser = await boss.agent(), await visiting(remit, boss)
    launcher = boss.holding((await boss.present("POST", f"{agent.path}/launcher-keys")).ok()["token"])
    await Passkey.enrolled(boss)
    assert (await agent.get("/crm/contacts")).status == 200

    if by == "directory":
        await (await Directory.of(remit.admin)).group("Admins", boss.id)
    else:
        await employee.sign_on(account("boss", groups=["Admins" if by == "claim" else "Readers"]))
        assert await employee.is_signed_in()

    assert await shown(remit.admin, boss.id) == ("reader" if by == "link" else "admin")
    assert (await boss.get("/me")).status == (await password_sign_in(remit)).status == 401
    assert (await agent.get("/crm/contacts")).status == (await launcher.post(f"{agent.path}/credentials")).status == 401
    assert (await browser.get("/agents")).status == 303
    assert await remit.sql("TABLE passkeys") == []


async def test_a_sponsor_is_shut_out_only_by_what_they_lacked(remit, manager):
    boss, directory = await sponsored(remit, manager), await Directory.of(remit.admin)

    await directory.group("Readers", boss.id)
    assert (await boss.get("/me")).ok()["role"] == "reader"
    await directory.group("Admins", boss.id)
    assert (await boss.get("/me")).status == 401


async def test_an_invitation_does_not_widen_with_its_maker(remit, manager):
    boss = await added(manager)
    (await remit.admin.present("PATCH", f"/users/{manager.id}", {"role": "admin"})).ok()
    await (await Directory.of(remit.admin)).group("Admins", boss["id"])

    assert (await manager.holding(boss["invitation_token"]).put("/me/password", {"password": PASSWORD})).status == 401


async def test_someone_whom_an_admin_added_loses_nothing(remit, manager, employee):
    boss = await sponsored(remit, remit.admin)
    await employee.sign_on(account("boss", groups=["Admins"]))

    assert (await boss.get("/me")).ok()["role"] == "admin"
    assert (await password_sign_in(remit)).status == 201


async def test_what_was_made_after_a_sign_in_at_the_provider_outlasts_a_promotion(remit, manager, employee):
    boss = await added(manager)
    await employee.sign_on(account("boss"))
    await employee.enrol(voucher=await employee.voucher(account("boss")))
    await (await Directory.of(remit.admin)).group("Admins", boss["id"])

    assert await employee.is_signed_in()
    assert len(await remit.sql("TABLE passkeys")) == 1


async def test_the_last_admins_password_outlasts_a_link_but_not_a_later_promotion(remit, manager, employee):
    boss = await sponsored(remit, manager)
    (await remit.admin.present("PATCH", f"/users/{boss.id}", {"role": "admin"})).ok()
    (await boss.patch(f"/users/{remit.admin.id}", {"role": "member"})).ok()

    await employee.sign_on(account("boss", groups=["Admins"]))
    (await boss.present("PATCH", f"/users/{remit.admin.id}", {"role": "admin"})).ok()

    for groups in ([], ["Admins"]):
        await employee.sign_on(account("boss", groups=groups))
    assert (await password_sign_in(remit)).status == 401


async def test_only_an_admin_changes_an_address(remit, manager, configure):
    colleague, theirs = await added(remit.admin), {"email": "theirs@example.com"}
    await configure()

    for person in (colleague["id"], manager.id):
        assert (await manager.present("PATCH", f"/users/{person}", theirs)).refusal == (403, "permission_required")
    directory = await Directory.of(manager)
    assert (await directory.set(f"/Users/{colleague['id']}", emails=[{"value": theirs["email"]}])).status == 403
    assert (await remit.admin.present("PATCH", f"/users/{colleague['id']}", theirs)).ok()["email"] == theirs["email"]


@pytest.mark.parametrize("added_by", ["the directory", "hand"])
async def test_a_sign_in_that_was_held_back_does_not_undo_a_demotion(remit, provider, manager, employee, added_by):
    directory = await Directory.of(remit.admin)
    boss = (await added(remit.admin))["id"] if added_by == "hand" else await directory.user(BOSS)
    admins = await directory.group("Admins", boss)
    held = provider.authorize(await employee.begin(), account("boss", groups=["Admins"]))
    await directory.leave(admins, boss)

    assert (await employee.come_back(held)).status == 303
    assert await shown(remit.admin, boss, "permissions") == []


async def test_a_claim_keeps_a_role_that_is_mapped_by_id_but_never_gives_it(remit, manager, employee):
    directory = await Directory.of(remit.admin)
    boss = await directory.user(BOSS)
    await directory.group("Platform", boss, externalId="7f3a")

    for groups, role in ((["7f3a"], "admin"), (["Readers"], "reader")):
        await employee.sign_on(account("boss", groups=groups))
        assert await shown(remit.admin, boss) == role
    await employee.sign_on(account(email=manager.email, groups=["7f3a", "id:7f3a"]))
    assert await shown(remit.admin, manager.id, "permissions") == []
