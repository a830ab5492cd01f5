"""Groups give the roles that the file maps, and no others."""

from tests.support.scim import Directory, mapping, shown, signed_in


async def test_a_group_change_reaches_the_agents_next_call_on_another_gateway(start_remit, directory, admin):
    sam = await directory.user("sam@example.com")
    readers, writers = await directory.group("Readers", sam), await directory.group("Writers", sam)
    agent = (await (await signed_in(admin, sam)).agent()).through(await start_remit(mapping()))

    async def statuses():
        return (await agent.get("/crm/contacts/7")).status, (await agent.patch("/crm/contacts/7", {})).status

    assert await statuses() == (200, 200)
    await directory.leave(writers, sam)
    assert await statuses() == (200, 403)
    await directory.leave(readers, sam)
    assert (await agent.get("/crm/contacts/7")).refusal == (403, "delegator_lacks_permission")
    await directory.join(writers, sam)
    assert await statuses() == (200, 200)


async def test_a_group_that_is_only_named_like_a_role_gives_nothing(directory, admin):
    sam = await directory.user("sam@example.com")
    for name in ("admin", "writer", "admins"):
        await directory.group(name, sam)

    assert await shown(admin, sam) == "no-access"


async def test_a_role_that_was_given_by_hand_stays_unless_the_file_speaks_for_it(directory, admin):
    auditor = await admin.add_person("trail:read")
    second = (await admin.present("POST", "/users", {"email": "second@example.com", "role": "admin"})).ok()["id"]

    await directory.leave(await directory.group("Readers", auditor.id), auditor.id, second)
    await directory.leave(await directory.group("Chess", second), second)
    (await directory.set(f"/Users/{second}", displayName="Second")).ok()
    assert (await shown(admin, auditor.id), await shown(admin, second)) == (auditor.role, "admin")

    await directory.group("Writers", second)
    assert await shown(admin, second) == "writer"


async def test_the_last_admin_stays(directory, admin):
    readers, user = await directory.group("Readers"), f"/Users/{admin.id}"

    replies = [await directory.join(readers, admin.id), await directory.set(user, active=False)]

    assert [reply.status for reply in (*replies, await directory.delete(user))] == [409] * 3
    assert (await shown(admin, admin.id), await directory.members(readers)) == ("admin", set())


async def test_a_rename_takes_a_role_away_and_never_gives_one(directory, admin):
    sam = await directory.user("sam@example.com")
    group = f"/Groups/{await directory.group('Readers', sam)}"

    assert (await directory.set(group, displayName="Admins")).status == 403
    assert await shown(admin, sam) == "reader"
    assert (await directory.set(group, displayName="Former readers")).status == 204
    assert (await directory.set(group, displayName="Readers")).status == 403
    assert await shown(admin, sam) == "no-access"


async def test_a_group_that_is_mapped_by_its_external_id_may_be_renamed(remit, directory, admin):
    await remit.reload(mapping("'id:a-8aa1': reader"))
    sam = await directory.user("sam@example.com")
    group = await directory.group("Support", sam, externalId="a-8aa1")

    assert (await directory.set(f"/Groups/{group}", displayName="Care")).status == 204
    assert await shown(admin, sam) == "reader"


async def test_a_name_never_passes_for_an_id_nor_an_id_for_a_name(remit, directory, admin):
    await remit.reload(mapping("'id:a-8aa1': admin, Writers: writer"))
    sam = await directory.user("sam@example.com")
    for name in ("a-8aa1", "id:a-8aa1"):
        await directory.group(name, sam)
    chess = await directory.group("Chess", sam, externalId="Writers")

    assert (await directory.set(f"/Groups/{chess}", externalId="a-8aa1")).status == 403
    assert await shown(admin, sam, "permissions") == []


async def test_a_change_to_the_file_takes_effect_when_the_group_is_sent_again(remit, directory, admin):
    sam = await directory.user("sam@example.com")
    group = await directory.group("Support", sam)

    for roles, role in [("Support: writer", "writer"), ("Support: typo", "no-access"), ("Support: reader", "reader")]:
        await remit.reload(mapping(roles))
        await directory.join(group, sam)
        assert await shown(admin, sam) == role

    await remit.reload(mapping(""))
    await directory.leave(group, sam)
    assert await shown(admin, sam) == "no-access"


async def test_the_role_of_someone_in_no_group_holds_nothing_even_if_member_does(remit, directory, admin):
    await remit.reload(mapping("Staff: member"))
    sam, kim = await directory.user("sam@example.com"), await directory.user("kim@example.com")
    await directory.leave(await directory.group("Staff", kim), kim)
    (await admin.present("PATCH", "/roles/member", {"permissions": ["crm:*"]})).ok()

    assert await shown(admin, sam, "permissions") == await shown(admin, kim, "permissions") == []


async def test_nobody_gains_through_a_token_what_its_maker_lacks(remit, directory, admin):
    manager = await admin.add_person("people:manage", "crm:*")
    assert (await manager.present("POST", "/directory-tokens")).refusal == (403, "exceeds_own_role")
    await remit.reload(mapping("Writers: writer"))
    theirs = await Directory.of(manager)
    await remit.reload(mapping())
    sam, gone = await theirs.user("sam@example.com"), await theirs.user("gone@example.com", active=False)
    admins = await directory.group("Admins", gone)

    for reply in [
        await theirs.join(admins, sam),
        await theirs.join(admins, manager.id),
        await theirs.set(f"/Users/{gone}", active=True),
        await theirs.set(f"/Users/{admin.id}", active=False),
    ]:
        assert reply.status == 403
    assert (await shown(admin, sam), await directory.members(admins)) == ("no-access", {gone})
    await theirs.group("Writers", sam)
    assert await shown(admin, sam) == "writer"

    (await admin.patch(f"/roles/{manager.role}", {"permissions": ["crm:*"]})).ok()
    assert ((await theirs.get("/Users")).status, (await theirs.delete(f"/Users/{sam}")).status) == (403, 403)


async def test_a_demotion_takes_back_what_an_operator_minted_for_others(directory, admin):
    sam = await directory.user("sam@example.com")
    admins = await directory.group("Admins", sam)
    borrowed = await (await signed_in(admin, sam)).mint(await admin.agent())

    await directory.leave(admins, sam)

    assert (await borrowed.get("/crm/contacts")).refusal == (401, "credential_revoked")
