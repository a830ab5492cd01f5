"""What the provider says later of a person or a key, and who its subjects are."""

import asyncio
import time
from dataclasses import dataclass

import pytest

from gateway.identity import provider as provider_module
from tests.support.clients import PASSWORD
from tests.support.mcp_wire import RawClient
from tests.support.personal import GRANT, Company, file_with
from tests.support.scim import Directory, shown
from tests.support.scripted_provider import Employee, ScriptedProvider, account, new_key

SAM = "sam@example.com"
ROLES = {"writer": ["files:read", "files:write"], "reader": ["files:read"], "sales": ["crm:read"]}
MAPPING = "roles: {Admins: admin, Writers: writer, Readers: reader, Sales: sales}"


@dataclass
class Office(Company):
    """Its provider also signs people in to the pages."""

    def token(self, name="sam", key=None, age=0, **claims):
        made = {"aud": self.mcp_url, "iat": int(time.time()) - age, "jti": str(time.monotonic_ns())}
        return self.provider.token(account(name, **(made | claims)), key)

    async def configure(self, *lines, oidc=""):
        entry = ["default:", f"oidc: {{issuer: '{self.provider.issuer}', client_id: remit, {oidc}}}", GRANT, *lines]
        await self.remit.reload(file_with(self.server, "  " + "\n    ".join(entry)))

    async def add_sam(self, role="writer"):
        return (await self.admin.present("POST", "/users", {"email": SAM, "role": role})).ok()["id"]

    async def sign_on(self, **claims):
        assert (await Employee(self.remit, self.provider).sign_on(account("sam", **claims))).status == 303

    async def role_after(self, person, **claims):
        assert (await self.read(self.token(**claims))).status == 200
        return await shown(self.admin, person)


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(provider_module, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(provider_module, "FRESH_SECONDS", 0.05)


@pytest.fixture
async def office(remit, server, aiohttp_raw_server):
    office = Office(remit, await ScriptedProvider.started(aiohttp_raw_server), server)
    for name, permissions in ROLES.items():
        (await remit.admin.present("POST", "/roles", {"name": name, "permissions": permissions})).ok()
    await office.configure()
    return office


async def test_a_leavers_tokens_never_reach_the_next_holder_of_their_address(office):
    left, used, unused = await office.add_sam(), office.token(), office.token()
    assert (await office.read(used)).text == "done"
    (await office.admin.delete(f"/users/{left}")).ok()
    await office.add_sam()
    await office.configure()  # the worker forgets its tokens

    assert [(await office.read(token)).status for token in (unused, used, office.token(age=-2))] == [401] * 3
    assert [str(row[0]) for row in await office.remit.sql("SELECT person_id FROM identities")] == [left]


async def test_nor_does_that_of_a_leaver_who_was_never_linked(office):
    left, old, undated = await office.add_sam(), office.token(age=5), office.token(iat=None)
    (await office.admin.delete(f"/users/{left}")).ok()
    await office.add_sam()

    assert [(await office.read(token)).status for token in (old, undated)] == [401] * 2
    assert (await office.read(office.token(sub="the-next-sam", age=-2))).text == "done"


async def test_someone_reactivated_is_told_how_to_get_a_personal_agent_again_and_that_works(office):
    directory, first = await Directory.of(office.admin), office.token()
    sam = await directory.user(SAM)
    await office.read(first)
    for active in (False, True):
        (await directory.set(f"/Users/{sam}", active=active)).ok()
    refused = await office.read()
    assert refused.refusal == (401, "agent_revoked")
    assert "add them anew" in refused.error["message"]

    assert (await directory.delete(f"/Users/{sam}")).status == 204
    anew = await directory.user(SAM)
    (await office.admin.present("PATCH", f"/users/{anew}", {"role": "reader"})).ok()
    assert "sign in" in (await office.read()).error["message"]
    await office.sign_on()
    assert (await office.read()).text == "done"
    await office.configure()
    assert (await office.read(first)).refusal == (401, "agent_revoked")


async def test_a_tokens_groups_narrow_the_role_for_every_token_and_never_widen_it(office):
    await office.configure(MAPPING)
    sam, first = await office.add_sam(), office.token(groups=["Writers"])
    assert (await office.read(first)).text == "done"

    assert await office.role_after(sam) == "writer"
    assert await office.role_after(sam, groups=["Admins"]) == "writer"
    assert await office.role_after(sam, groups="Readers") == "reader"
    assert await office.role_after(sam, groups=["Writers"]) == "reader"
    assert await office.role_after(sam, groups=["Sales"]) not in ROLES
    assert (await office.read(first)).reason == "delegator_lacks_permission"
    query = "SELECT count(*) FROM trail WHERE reason = 'person_changed' AND detail -> 'by' ->> 'kind' = 'provider'"
    assert (await office.remit.sql(query))[0][0] == 2


async def test_an_older_token_undoes_nothing(office):
    await office.configure(MAPPING)
    sam, spent = await office.add_sam(), office.token(groups=[], iat=None)

    async def an_hour_passes():
        await office.remit.sql("UPDATE people SET role_set_at = now() - interval '1 hour'")
        await office.remit.sql("UPDATE identities SET groups_as_of = NULL")

    assert (await office.read(spent)).reason == "delegator_lacks_permission"
    await an_hour_passes()
    (await office.admin.present("PATCH", f"/users/{sam}", {"role": "writer"})).ok()
    assert await office.role_after(sam, groups=[], age=60) == "writer"
    await office.configure(MAPPING)
    assert (await office.read(spent)).text == "done"

    for confirm in (office.sign_on, lambda groups: office.role_after(sam, groups=groups)):
        await an_hour_passes()
        await confirm(groups=["Writers"])
        assert await office.role_after(sam, groups=[], age=60) == "writer"
    await an_hour_passes()
    assert await office.role_after(sam, groups=[], age=60) not in ROLES


async def test_a_token_demotes_neither_the_last_admin_nor_anyone_where_groups_are_not_followed(office):
    sam = await office.add_sam()
    assert await office.role_after(sam, groups=[]) == "writer"
    await office.configure(MAPPING, oidc="groups_claim: none")
    assert await office.role_after(sam, groups=[]) == "writer"
    await office.configure(MAPPING)
    assert await office.role_after(office.admin.id, name="admin", groups=[]) == "admin"


async def test_a_demotion_waits_for_the_organizations_lock(office):
    await office.configure(MAPPING)
    sam, database = await office.add_sam(), office.remit.gateway.database
    async with database.transaction((await office.remit.sql("SELECT id FROM organizations"))[0][0]) as tx:
        await tx.execute("SELECT lock_organization(false)")
        demotion = asyncio.create_task(office.role_after(sam, groups=["Readers"]))
        waiting = "pg_locks l JOIN pg_database d ON d.oid = l.database AND datname = current_database() AND NOT granted"
        while not await office.count(waiting):
            assert not demotion.done()
    assert await demotion == "reader"


async def test_a_known_token_ends_with_its_key_but_outlasts_an_outage(eager, office):
    provider, agent = office.provider, await office.admin.agent(["files_read"], ["files:read"])
    await office.add_sam()
    provider.keys.append(new_key())
    doomed, kept = (office.token(key=key) for key in provider.keys)
    assert [(await office.read(token)).text for token in (doomed, kept)] == ["done"] * 2

    async def fetched_twice():
        wanted = provider.asked.count("/.well-known/openid-configuration") + 2
        async with asyncio.timeout(20):
            while provider.asked.count("/.well-known/openid-configuration") < wanted:
                await asyncio.sleep(0.01)

    provider.metadata = {"jwks_uri": None}
    await fetched_twice()
    assert (await office.read(doomed)).text == (await RawClient(agent).call("files_read")).text == "done"

    provider.metadata, provider.keys = {}, provider.keys[1:]
    await fetched_twice()
    assert (await office.read(doomed)).status == 401
    assert (await office.read(kept)).text == "done"


@pytest.mark.parametrize(
    ("setting", "id_token", "access_token"),
    [
        ("subject_claim: oid", {"sub": "for-the-pages", "oid": "7"}, {"sub": "for-mcp", "oid": "7"}),
        ("access_token_subject_claim: uid", {"sub": "7"}, {"sub": SAM, "uid": "7"}),
    ],
)
async def test_another_claim_may_say_who_a_token_is(office, setting, id_token, access_token):
    await office.configure(oidc=setting)
    await office.add_sam()
    await office.sign_on(**id_token)

    assert (await office.read(office.token(**access_token))).text == "done"
    for odd in (None, 7, "", "\0"):
        assert (await office.read(office.token(sub="7", oid=odd, uid=odd))).status == 401


async def test_a_link_that_shuts_out_a_sponsor_is_left_to_a_sign_in(office):
    manager = await office.admin.add_person("people:manage", "files:read")
    (await manager.present("POST", "/users", {"email": SAM, "role": "reader", "password": PASSWORD})).ok()

    assert (await office.read()).status == 401
    await office.sign_on()
    assert (await office.read()).text == "done"


async def test_a_token_keeps_a_role_that_the_directory_maps_by_id(office):
    await office.configure("roles: {'id:7f3a': writer}")
    directory = await Directory.of(office.admin)
    sam = await directory.user(SAM)
    await directory.group("Editors", sam, externalId="7f3a")

    assert await office.role_after(sam, groups=["7f3a"]) == "writer"
    assert await office.role_after(sam, groups=[]) == "no-access"
