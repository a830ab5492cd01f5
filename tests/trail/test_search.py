"""Searching decisions gives what a plain filter over all of them would, however they are spread and paged."""

from itertools import product
from urllib.parse import urlencode

READ, WRITE = "crm_get_contact", "crm_update_contact"


async def paged(person, **query):
    found, cursor = [], {}
    while True:
        page = (await person.get(f"/decisions?{urlencode({**query, **cursor})}")).ok()
        found += page["items"]
        if not page["next"]:
            return found
        assert len(page["items"]) == query["limit"]
        cursor = {"cursor": page["next"]}


def ids(decisions):
    return [decision["id"] for decision in decisions]


async def test_every_mix_of_filters_finds_what_it_should_in_order(remit, agent):
    owner = await remit.admin.add_person("crm:*")
    busy, rare, _idle = [await owner.agent(key=key, writes_enabled=False) for key in ("busy", "rare", "idle")]
    for caller in (rare, busy, agent, busy, busy, busy, rare, agent, busy):
        await caller.get("/crm/contacts/7")
        await caller.patch("/crm/contacts/7", {})
    await busy.get("/nowhere")
    everything = await paged(remit.admin, limit=100)
    assert {(it["tool"], it["verdict"]) for it in everything} == {
        (READ, "allow"),
        (WRITE, "allow"),
        (WRITE, "deny"),
        (None, "deny"),
    }

    for person, key, tool, verdict in product(
        (owner, remit.admin), (None, "busy"), (None, READ, WRITE), (None, "allow", "deny")
    ):
        wanted = {"agent_key": key, "tool": tool, "verdict": verdict}
        expected = [
            it
            for it in everything
            if all(value in (None, it[name]) for name, value in wanted.items())
            and (person is remit.admin or it["agent_key"] != agent.key)
        ]
        query = {name.removesuffix("_key"): value for name, value in wanted.items() if value}
        assert ids(await paged(person, limit=5, **query)) == ids(expected), (person.email, query)

    owned = [it for it in everything if it["agent_key"] != agent.key]
    for limit in (1, 2, 8, 100):
        between = await paged(owner, limit=limit, since=owned[-3]["at"], until=owned[2]["at"])
        assert ids(between) == ids(owned[2:-2]), limit


async def test_a_person_with_no_agents_finds_nothing(remit, agent):
    await agent.get("/crm/contacts/7")
    person = await remit.admin.add_person("crm:*")
    assert await paged(person, limit=5) == await paged(person, limit=5, tool=READ) == []
