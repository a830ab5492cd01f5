"""Which person a sign-in is, and which role it gives them."""

import asyncio

from tests.support.clients import PASSWORD
from tests.support.interleaving import write_in_progress
from tests.support.scripted_provider import Employee, account, refusal_of
from tests.support.visitor import Visitor

MAPPED = "create_people: true, roles: {Admins: admin, Support: support, Typo: no-such-role}"


async def person(remit, email="newcomer@example.com"):
    return (await remit.admin.get(f"/users?email={email}")).ok()["items"][0]


async def events(remit, action):
    return [event["detail"] for event in (await remit.admin.get("/events")).ok()["items"] if event["action"] == action]


async def add_role(remit, name, *permissions):
    (await remit.admin.present("POST", "/roles", {"name": name, "permissions": permissions})).ok()


async def test_a_person_is_linked_once_by_address_and_then_known_by_subject(remit, provider, employee):
    await employee.sign_on(account("admin", email="Admin@Example.com"))
    await employee.sign_on(account("admin", email="renamed@example.com", email_verified=False))

    assert b"admin@example.com" in (await employee.get("/account")).body
    (linked,) = await events(remit, "person_linked")
    assert (linked["person"]["id"], linked["subject"]) == (remit.admin.id, "subject-admin")
    assert (linked["by"]["kind"], linked["by"]["name"]) == ("provider", provider.issuer)
    assert "another account" in refusal_of(await employee.sign_on(account("second", email="admin@example.com")))


async def test_an_address_counts_only_if_it_is_really_verified(remit, employee):
    unverified = [{"email_verified": said} for said in (False, None, "true", 1)]
    odd = [{"email": email} for email in (None, ["admin@example.com"], "admin@example.com\n", "\u212a@example.com")]
    for claims in unverified + odd:
        assert "no verified e-mail" in refusal_of(await employee.sign_on(account("admin", **claims))), claims

    assert await remit.sql("SELECT FROM identities") == []


async def test_a_newcomer_is_created_only_where_the_file_allows_and_only_once(remit, provider, configure):
    await configure()
    assert "Nobody here" in refusal_of(await Employee(remit, provider).sign_on(account()))

    await configure("create_people: true")
    replies = await asyncio.gather(*(Employee(remit, provider).sign_on(account()) for _ in range(6)))

    assert {reply.status for reply in replies} == {303}
    (added,) = await events(remit, "person_added")
    assert [added["person"][name] for name in ("role", "permissions", "has_password")] == ["no-access", [], False]


async def test_a_newcomer_gets_nothing_whatever_roles_are_given_before_or_after(remit, employee):
    wider = {"permissions": ["crm:read"]}
    assert (await remit.admin.present("POST", "/roles", {"name": "no-access", **wider})).status == 409
    await employee.sign_on(account())
    (await remit.admin.present("PATCH", "/roles/member", wider)).ok()
    assert (await remit.admin.present("PATCH", "/roles/no-access", wider)).refusal == (409, "role_reserved")

    assert [(await person(remit))[name] for name in ("role", "permissions")] == ["no-access", []]


async def test_no_sign_in_brings_back_someone_who_was_offboarded(remit, employee):
    never_linked = await remit.admin.add_person()
    await employee.sign_on(account())
    for person_id in (never_linked.id, (await person(remit))["id"]):
        (await remit.admin.delete(f"/users/{person_id}")).ok()

    assert not await employee.is_signed_in()
    for claims in (
        account(),
        account(email="renamed@example.com"),
        account(email="admin@example.com"),
        account(sub="a-new-subject"),
        account("other", email=never_linked.email),
    ):
        assert "offboarded" in refusal_of(await employee.sign_on(claims)), claims
    assert len(await remit.sql("SELECT FROM people")) == 3


async def test_someone_whom_an_admin_adds_anew_signs_in_as_the_new_person(remit, employee):
    await employee.sign_on(account())
    (await remit.admin.delete(f"/users/{(await person(remit))['id']}")).ok()
    anew = (await remit.admin.present("POST", "/users", {"email": "newcomer@example.com", "role": "member"})).ok()

    assert (await employee.sign_on(account())).status == 303
    assert [str(row["person_id"]) for row in await remit.sql("SELECT person_id FROM identities")] == [anew["id"]]


async def test_nobody_can_give_a_linked_person_a_password_by_invitation(remit, employee):
    invited = (await remit.admin.present("POST", "/users", {"email": "newcomer@example.com", "role": "member"})).ok()
    await employee.sign_on(account())

    link = remit.admin.holding(invited["invitation_token"])
    assert (await link.put("/me/password", {"password": PASSWORD})).status == 401
    assert (await remit.admin.present("POST", f"/users/{invited['id']}/invitation")).refusal == (409, "not_invited")
    admin = Visitor(remit)
    await admin.sign_in()
    page = (await admin.get(f"/people/{invited['id']}")).body
    assert b"Reset passkeys" in page and b"invited" not in page and b"Make a new link" not in page


async def test_each_sign_in_gives_the_first_mapped_role_or_else_the_empty_one(remit, employee, configure):
    await add_role(remit, "support", "crm:read")
    await configure(MAPPED)

    for groups, role in (
        (["Support", "Admins"], "admin"),
        (None, "no-access"),
        ("Support", "support"),
        (["admin", "support", "Admins "], "no-access"),
        ([{"name": "Admins"}, "Support"], "support"),
        ({"Admins": True}, "no-access"),
        (["Admins"], "admin"),
        (["Typo", "Unmapped"], "no-access"),
    ):
        assert (await employee.sign_on(account(groups=groups))).status == 303
        assert (await person(remit))["role"] == role, groups


async def test_roles_are_left_alone_with_no_mapping_or_no_claim_to_read(remit, employee, configure):
    owner = await remit.admin.add_person("crm:read")
    await employee.sign_on(account(email=owner.email, groups=["Admins"]))
    await configure(MAPPED, oidc="groups_claim: none")
    assert (await employee.sign_on(account(groups=["Admins"]))).status == 303

    assert (await person(remit, owner.email))["role"] == owner.role


async def test_a_demotion_waits_for_calls_in_flight_and_stops_the_next(remit, provider, employee, configure):
    operator = await remit.admin.add_person("crm:read", "workloads:manage")
    own = await operator.agent()
    borrowed = await operator.mint(await (await remit.admin.add_person("crm:read")).agent())
    assert [(await agent.get("/crm/contacts")).status for agent in (own, borrowed)] == [200, 200]
    await configure(MAPPED)
    back = provider.authorize(await employee.begin(), account(email=operator.email, groups=[]))

    async with write_in_progress(remit) as write:
        signing_in = await write.run_into(employee.come_back(back))
        assert not signing_in.done()

    assert (await signing_in).status == 303
    assert (await own.get("/crm/contacts")).refusal == (403, "delegator_lacks_permission")
    assert (await borrowed.get("/crm/contacts")).status == 401


async def test_the_last_admin_stays(remit, employee, configure):
    await configure(MAPPED)
    await employee.sign_on(account("admin"))
    assert (await remit.admin.get("/me")).ok()["role"] == "admin"
    assert [kept["mapped_role"] for kept in await events(remit, "last_admin_kept")] == ["no-access"]

    await remit.admin.add_person("*")
    await employee.sign_on(account("admin"))
    assert (await remit.admin.get("/me")).ok()["role"] == "no-access"
