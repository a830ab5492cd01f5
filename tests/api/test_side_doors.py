"""Ways in which authority, or a guess at a password, could outlive or slip past whoever should control it."""

import asyncio

from gateway.control import host
from tests.support.clients import PASSWORD, eventually
from tests.support.stack import ADMIN_EMAIL

OTHER_PASSWORD = "another long password"


async def test_an_account_of_the_same_address_elsewhere_buys_no_guesses(remit):
    await host.found_organization(remit.gateway.database, "other", ADMIN_EMAIL, OTHER_PASSWORD)
    nobody, guess = remit.admin.holding(None), {"email": ADMIN_EMAIL, "password": OTHER_PASSWORD}

    assert [(await nobody.post("/tokens", guess | {"organization": "other"})).status for _ in range(11)] == [201] * 11
    assert [(await nobody.post("/tokens", guess)).status for _ in range(11)] == [201] * 10 + [429]


async def test_a_launcher_key_gets_no_guesses_at_its_persons_password(remit, agent):
    job = remit.admin.holding((await remit.admin.present("POST", f"{agent.path}/launcher-keys")).ok()["token"])

    for _ in range(11):
        assert (await job.post(f"{agent.path}/credentials", {"presence": {"password": "a guess"}})).status == 201

    assert (await remit.admin.present("POST", f"{agent.path}/launcher-keys")).status == 201


async def test_an_invitation_dies_with_its_makers_standing(remit):
    for number, narrow in enumerate(
        (lambda path: remit.admin.delete(path), lambda path: remit.admin.patch(path, {"role": "member"}))
    ):
        maker = await remit.admin.add_person("*")
        invited = (await maker.present("POST", "/users", {"email": f"new{number}@example.com", "role": "admin"})).ok()

        (await narrow(f"/users/{maker.id}")).ok()

        accepted = await maker.holding(invited["invitation_token"]).put("/me/password", {"password": OTHER_PASSWORD})
        assert accepted.status == 401


async def test_an_offboarding_that_overtakes_a_mint_is_unconfirmed_and_its_repeat_takes_the_credential(remit, agent):
    operator = await remit.admin.add_person("*")
    async with remit.as_owner() as stall, stall.transaction():
        await stall.execute("SELECT FROM workloads FOR UPDATE")
        minting = asyncio.create_task(operator.mint(agent))
        await eventually(lambda: remit.sql("SELECT FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'"))
        assert (await remit.admin.delete(f"/users/{operator.id}")).refusal == (503, "applied_unconfirmed")
    late = await minting

    (await remit.admin.delete(f"/users/{operator.id}")).ok()

    assert (await late.get("/crm/contacts")).refusal == (401, "credential_revoked")


async def test_a_tool_that_an_operator_disabled_stays_theirs_to_enable_when_it_is_declared_again(remit):
    owner = await remit.admin.add_person("crm:*")
    agent = await owner.agent(["crm_upload"])
    switch = f"{agent.path}/tools/crm_upload"
    (await remit.admin.patch(switch, {"disabled": True})).ok()

    (await owner.put(f"{agent.path}/tools", {"tools": []})).ok()
    (await remit.admin.present("PUT", f"{agent.path}/tools", {"tools": ["crm_upload"]})).ok()

    assert (await owner.present("PATCH", switch, {"disabled": False})).refusal == (403, "withheld")


async def test_a_dry_run_does_not_tell_someone_elses_key_from_a_free_one(remit, agent):
    member = await remit.admin.add_person()
    wanted = {"agents": [{"agent_key": agent.key, "tools": [], "delegation": []}]}

    assert (await member.put("/agents", wanted | {"dry_run": True})).ok()["differences"][0]["new"]
    assert (await member.put("/agents", wanted)).refusal == (403, "presence_required")


async def test_requests_from_before_a_reassignment_are_neither_owners_to_read(remit):
    former, new = await remit.admin.add_person("billing:refund"), await remit.admin.add_person("billing:refund")
    agent = await former.agent()
    path = f"/approvals/{(await agent.post('/crm/refunds', {'charge': 'ch_1'})).json['approval']['id']}"

    (await remit.admin.present("PATCH", f"{agent.path}/owner", {"owner_user_id": new.id})).ok()

    for owner in (former, new):
        assert ((await owner.get(path)).status, (await owner.get("/approvals")).ok()["items"]) == (404, [])
    assert (await remit.admin.get(path)).ok()["delegator_email"] == former.email


async def test_restoring_an_admin_stops_all_that_they_held_and_all_that_would_borrow_their_new_role(remit):
    owner, operator = (
        await remit.admin.add_person("crm:read"),
        await remit.admin.add_person("crm:read", "workloads:manage"),
    )
    own = await owner.agent()
    borrowed = await operator.mint(own)
    job = owner.holding((await owner.present("POST", f"{own.path}/launcher-keys")).ok()["token"])

    await host.restore_admin(remit.gateway.database, "default", owner.email, PASSWORD)

    assert [(await held.get("/crm/contacts")).status for held in (own, borrowed)] == [401, 401]
    assert (await job.post(f"{own.path}/credentials")).status == 401
