"""Credentials and launcher keys, from minting to their end."""

import re
from copy import copy

import pytest

READ = "/crm/contacts/7"
REVOKED = 401, "credential_revoked"


async def rotate(person, agent, **options):
    renewed = copy(agent)
    renewed.credential = (await person.post(f"{agent.path}/credentials/{agent.credential['id']}/rotate", options)).ok()
    renewed.token = renewed.credential["token"]
    return renewed


async def launcher_of(person, agent, **options):
    key = (await person.present("POST", f"{agent.path}/launcher-keys", options)).ok()
    launcher = person.holding(key["token"])
    launcher.id = key["id"]
    return launcher


async def test_each_kind_has_its_own_prefix_and_one_for_mcp_is_refused_over_http(remit, agent):
    for kind, start, reason in (
        ("workload", "twa_", None),
        ("api", "trm_api_", None),
        ("mcp", "trm_mk_", "wrong_surface"),
    ):
        minted = await remit.admin.mint(agent, kind=kind)
        assert re.fullmatch(f"{start}{minted.credential['prefix']}_[A-Za-z0-9]{{52}}", minted.token)
        assert (await minted.get(READ)).json.get("reason") == reason


async def test_writes_are_off_unless_asked_for_and_no_life_exceeds_twelve_hours(remit, agent):
    path = f"{agent.path}/credentials"

    assert (await remit.admin.post(path)).ok()["writes_enabled"] is False
    assert (await remit.admin.post(path, {"ttl_seconds": 12 * 3600 + 1})).status == 422
    assert (await remit.admin.post(f"{path}/{agent.credential['id']}/rotate", {"overlap_seconds": 301})).status == 422


async def test_rotation_changes_only_the_secret_and_stops_the_old_one(remit, agent):
    await remit.admin.approve(await agent.delete(READ))

    renewed = await rotate(remit.admin, agent)

    assert renewed.credential | {"token": agent.token} == agent.credential
    assert (await agent.get(READ)).refusal == REVOKED
    assert (await renewed.delete(READ)).status == 200


async def test_an_overlap_ends_with_its_time_or_the_next_rotation(remit, agent):
    second = await rotate(remit.admin, agent, overlap_seconds=300)
    assert [(await each.get(READ)).status for each in (agent, second)] == [200, 200]

    third = await rotate(remit.admin, second, overlap_seconds=300)
    assert [(await each.get(READ)).status for each in (agent, second, third)] == [401, 200, 200]

    await remit.sql("UPDATE credentials SET previous_until = now()")
    assert [(await each.get(READ)).status for each in (second, third)] == [401, 200]


async def test_a_revoked_credential_stays_listed_and_cannot_be_rotated_back(remit, agent):
    path = f"{agent.path}/credentials/{agent.credential['id']}"
    revoked = (await remit.admin.delete(path)).ok()

    listing = await remit.admin.get(f"{agent.path}/credentials")
    assert revoked["revoked_at"] and listing.ok()["items"] == [revoked] == [(await remit.admin.delete(path)).ok()]
    assert agent.token[-52:].encode() not in listing.body
    assert (await remit.admin.post(f"{path}/rotate")).refusal == (409, "credential_dead")
    assert (await agent.get(READ)).refusal == REVOKED


async def test_what_is_anothers_cannot_be_reached_under_an_agent_of_ones_own(remit, agent, owner, owned):
    theirs, launcher = agent.credential, await launcher_of(remit.admin, agent)

    for method, under in (
        ("POST", f"credentials/{theirs['id']}/rotate"),
        ("DELETE", f"credentials/{theirs['id']}"),
        ("DELETE", f"sessions/{theirs['session']['id']}"),
        ("DELETE", f"launcher-keys/{launcher.id}"),
    ):
        assert (await owner.request(method, f"{owned.path}/{under}")).status == 404, under
    assert (await agent.get(READ)).status == 200


async def test_a_launcher_key_mints_for_one_agent_with_writes_no_wider_than_its_own(remit, agent):
    reader, writer = await launcher_of(remit.admin, agent), await launcher_of(remit.admin, agent, writes_enabled=True)
    sibling = await remit.admin.agent()

    assert (await reader.post(f"{agent.path}/credentials", {"writes_enabled": True})).refusal == (403, "writes_off")
    assert (await (await reader.mint(agent, writes_enabled=False)).patch(READ, {})).refusal == (403, "writes_off")
    assert (await (await writer.mint(agent)).patch(READ, {})).status == 200
    assert (await writer.post(f"{sibling.path}/credentials")).status == 404
    agent.token = writer.token
    assert (await agent.get(READ)).status == 401


async def test_a_launcher_key_mints_nothing_for_a_stopped_agent_and_dies_with_its_time_agent_or_person(remit, owner):
    admin = remit.admin
    for stop, status in (
        (lambda agent: admin.post(f"{agent.path}/quarantine"), 409),
        (lambda agent: admin.patch(agent.path, {"status": "suspended"}), 409),
        (lambda agent: remit.sql("UPDATE keys SET expires_at = now() WHERE workload_id = $1", agent.id), 401),
        (lambda agent: admin.delete(agent.path), 401),
        (lambda agent: admin.delete(f"/users/{owner.id}"), 401),
    ):
        agent = await owner.agent()
        launcher = await launcher_of(owner, agent)
        (await launcher.post(f"{agent.path}/credentials")).ok()
        await stop(agent)
        assert (await launcher.post(f"{agent.path}/credentials")).status == status


@pytest.mark.parametrize("ending", ["key revoked", "operator offboarded"])
async def test_what_was_minted_goes_with_its_minter_even_during_an_overlap(remit, owner, owned, operator, ending):
    launcher = await launcher_of(operator, owned, writes_enabled=True)
    minter = launcher if ending == "key revoked" else operator
    minted, overlapping = await minter.mint(owned), await minter.mint(owned)
    renewed = await rotate(owner, overlapping, overlap_seconds=300)

    path = f"{owned.path}/launcher-keys/{launcher.id}" if ending == "key revoked" else f"/users/{operator.id}"
    (await remit.admin.delete(path)).ok()

    assert [(await each.get(READ)).status for each in (minted, overlapping, renewed, owned)] == [401, 401, 200, 200]
    assert (await launcher.post(f"{owned.path}/credentials")).status == 401
    assert (await owner.get(f"{owned.path}/launcher-keys")).ok()["items"][0]["revoked_at"]
