"""Setting many agents in one request."""

from tests.api.table import spec


async def agents_of(person):
    return (await person.get("/agents")).ok()["items"]


async def test_a_dry_run_changes_nothing_and_its_plan_is_what_is_applied(owner, owned):
    wanted, before = {"agents": [spec("first"), spec(owned.key, delegation=["crm:read"])]}, await agents_of(owner)

    plan = (await owner.put("/agents", wanted | {"dry_run": True})).ok()

    shown = [(each["agent_key"], each["new"], each["delegation_removed"]) for each in plan["differences"]]
    assert shown == [("first", True, []), (owned.key, False, ["billing:refund", "crm:write"])]
    assert plan["needs_presence"] and await agents_of(owner) == before
    assert (await owner.present("PUT", "/agents", wanted | {"plan_id": plan["id"]})).ok() == plan
    assert (await owned.patch("/crm/contacts/7", {})).refusal == (403, "not_delegated")
    assert (await owner.put("/agents", wanted)).ok()["differences"] == []


async def test_one_refusal_undoes_the_whole_request(agent, owner, owned, operator):
    (await operator.put(f"{owned.path}/delegation", {"delegation": []})).ok()
    before = await agents_of(owner)

    for last, refusal in (
        (spec(owned.key), (403, "withheld")),
        (spec(agent.key), (409, "agent_key_taken")),
        (spec(owned.key, kind="ci"), (409, "kind_is_fixed")),
        (spec("second", tools=["crm_nothing"]), (422, "unknown_tool")),
        (spec("first"), (422, "invalid_request")),
    ):
        assert (await owner.present("PUT", "/agents", {"agents": [spec("first"), last]})).refusal == refusal
        assert await agents_of(owner) == before


async def test_an_outdated_plan_is_refused_and_narrowing_needs_no_presence(owner, owned):
    wanted = {"agents": [spec(owned.key, delegation=["crm:read"])]}
    plan = (await owner.put("/agents", wanted | {"dry_run": True})).ok()
    (await owner.put("/agents", {"agents": [spec(owned.key, delegation=[])]})).ok()

    reply = await owner.present("PUT", "/agents", wanted | {"plan_id": plan["id"]})

    assert reply.refusal == (409, "plan_outdated")
    assert (await owner.get(owned.path)).ok()["delegation"] == []
