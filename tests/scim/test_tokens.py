"""A directory token works in one place, for one organization, and the trail names it."""

import asyncio
import json

from typer.testing import CliRunner

from gateway.cli import app
from tests.support.clients import PASSWORD, Client
from tests.support.forms import confirmed, copyable, text_of, visiting
from tests.support.scim import Directory, shown


async def status_for(directory, token):
    return (await Client(directory.http, directory.base_url, token).get("/Users")).status


async def test_only_a_directory_token_works_on_scim_and_it_works_nowhere_else(remit, directory, admin, agent):
    launcher = (await admin.present("POST", f"{agent.path}/launcher-keys")).ok()["token"]
    for token in (None, admin.token, agent.token, launcher, admin.token.replace("trm_pat_", "trm_dir_")):
        assert await status_for(directory, token) == 401

    as_person, as_agent = admin.holding(directory.token), Client(remit.http, remit.agents_url, directory.token)
    for reply in [
        await as_person.get("/users"),
        await as_person.present("POST", "/directory-tokens"),
        await as_person.post(f"{agent.path}/credentials", {}),
        await as_agent.get("/crm/contacts"),
    ]:
        assert reply.status == 401


async def test_a_token_stops_when_it_is_revoked_or_expires_or_its_maker_leaves(remit, directory, admin):
    maker = await admin.add_person("*")
    expiring, orphaned = await Directory.of(admin), await Directory.of(maker)
    junior = await admin.add_person("people:manage")
    assert (await junior.delete(f"/directory-tokens/{directory.key['id']}")).refusal == (403, "exceeds_own_role")

    (await maker.delete(f"/directory-tokens/{directory.key['id']}")).ok()
    await remit.sql("UPDATE keys SET expires_at = now() WHERE prefix = $1", expiring.key["prefix"])
    (await admin.delete(f"/users/{maker.id}")).ok()

    assert [(await each.get("/Users")).status for each in (directory, expiring, orphaned)] == [401] * 3
    listing = await junior.get("/directory-tokens")
    assert (len(listing.json["items"]), b"trm_dir_" in listing.body) == (3, False)


async def test_another_organizations_directory_sees_and_changes_nothing_of_ours(remit, directory, admin):
    sam = await directory.user("sam@example.com", externalId="7")
    readers = await directory.group("Readers", sam)
    neighbour = await remit.found("other")
    theirs = await Directory.of(neighbour)

    assert [user["id"] for user in (await theirs.get("/Users")).ok()["Resources"]] == [neighbour.id]
    assert (await theirs.get("/Groups")).ok()["totalResults"] == 0
    for path in (f"/Users/{sam}", f"/Groups/{readers}"):
        replies = await theirs.get(path), await theirs.set(path, externalId="8"), await theirs.delete(path)
        assert [reply.status for reply in replies] == [404] * 3
    namesake = await theirs.user("sam@example.com", externalId="7")
    await theirs.group("Readers")
    assert await theirs.members(await theirs.group("Admins", sam, namesake)) == {namesake}

    assert (await shown(admin, sam), await shown(neighbour, namesake)) == ("reader", "no-access")


async def test_every_change_is_an_event_that_names_the_token(directory, admin):
    sam = await directory.user("sam@example.com")
    await directory.set(f"/Users/{sam}", userName="s@example.com")
    await directory.set(f"/Users/{sam}", userName="s@example.com")
    group = await directory.group("Readers", sam)
    await directory.set(f"/Groups/{group}", displayName="Others")
    await directory.delete(f"/Groups/{group}")
    for active in (False, True):
        await directory.set(f"/Users/{sam}", active=active)
    await directory.delete(f"/Users/{sam}")

    trail = await admin.get("/events")
    events = [event for event in trail.json["items"][::-1] if event["detail"]["by"]["kind"] == "directory"]
    assert {event["detail"]["by"]["key_prefix"] for event in events} == {directory.key["prefix"]}
    assert " ".join(event["action"] for event in events) == (
        "role_created "
        "person_added person_changed profile_changed group_added group_joined role_given group_renamed role_given "
        "group_deleted group_left person_offboarded profile_changed person_reinstated profile_changed "
        "person_offboarded profile_deleted"
    )
    given = events[6]["detail"]
    assert (given["people"], given["before"], given["role"]["permissions"]) == ([sam], "no-access", ["crm:read"])
    assert directory.token.encode() not in trail.body


async def test_the_page_makes_and_revokes_a_token(remit, directory, admin):
    visitor = await visiting(remit, admin)
    page = await confirmed(visitor, "/people/directory", "admin, reader, writer", days="30")
    token = copyable(page, "Directory token")
    assert await status_for(directory, token) == 200
    assert token not in text_of(await visitor.get("/people/directory"))
    await directory.group("Readers", await directory.user("sam@example.com"))
    assert f"Directory token {directory.key['prefix']}" in text_of(await visitor.get("/trail/actions"))

    newest = (await admin.get("/directory-tokens")).ok()["items"][0]
    assert (await visitor.submit(f"/people/directory/{newest['id']}/revoke", sure="yes")).status == 303
    assert await status_for(directory, token) == 401
    assert (await (await visiting(remit, await admin.add_person())).get("/people/directory")).status == 403


async def test_the_command_line_makes_lists_and_revokes_a_token(remit, directory, admin):
    async def run(*words):
        environment = {"REMIT_URL": remit.admin_url, "REMIT_TOKEN": admin.token}
        done = await asyncio.to_thread(CliRunner().invoke, app, ["directory-token", *words], PASSWORD, environment)
        assert done.exit_code == 0, done.output
        return done.stdout

    token = (await run("create", "--ttl", "2h", "--password-stdin")).split()[-1]
    assert await status_for(directory, token) == 200
    await run("revoke", json.loads(await run("list", "--json"))[0]["id"])
    assert await status_for(directory, token) == 401
