"""A group stands for its tools at the moment when it is declared."""

import pytest

from tests.catalogue.files import in_upstream, problems
from tests.support.forms import confirmed, text_of, visiting

MANY = [f"t{n}" for n in range(65)]
TOOLS = "tools:\n" + "".join(f"  {key}: {{route: GET /{key}}}\n" for key in MANY)
CATALOGUE = in_upstream(f"{TOOLS}groups:\n  few: [t0, t1]\n  most: [{', '.join(MANY[1:])}]")
FEW = ["crm_t0", "crm_t1"]


@pytest.fixture
async def remit(start_remit):
    return await start_remit(CATALOGUE)


async def tools_of(remit, key):
    return (await remit.admin.get(f"/agents/{key}")).ok()["tools"]


async def test_every_way_to_declare_expands_a_group_and_a_later_change_widens_nobody(remit):
    admin, wanted = remit.admin, {"tools": ["crm__few", "crm_t1"], "delegation": []}
    await admin.agent(wanted["tools"], key="registered")
    (await admin.present("PUT", f"{(await admin.agent([], key='replaced')).path}/tools", {"tools": ["crm__few"]})).ok()
    fleet = {"agents": [wanted | {"agent_key": "applied"}]}
    (await admin.present("PUT", "/agents", fleet)).ok()
    visitor = await visiting(remit, await admin.add_person("crm:read"))
    assert "group of 2 · crm_t0, crm_t1" in text_of(await visitor.get("/agents/_new"))
    await confirmed(visitor, "/agents/_new", "crm_t0, crm_t1", key="picked", kind="agent", tools=["crm__few"])

    await remit.reload(CATALOGUE.replace("[t0, t1]", "[t0, t1, t2]"))

    for key in ("registered", "replaced", "applied", "picked"):
        assert await tools_of(remit, key) == FEW, key
    assert (await admin.put("/agents", fleet)).refusal == (403, "presence_required")


async def test_groups_cannot_take_an_agent_past_the_most_tools(remit):
    agent = await remit.admin.agent(["crm__most"])

    refused = await remit.admin.present("PUT", f"{agent.path}/tools", {"tools": ["crm__most", "crm__few"]})

    assert refused.refusal[1] == "too_many_tools"
    assert len(await tools_of(remit, agent.key)) == 64


@pytest.mark.parametrize(
    ("group", "told"),
    [("g: [t0, gone]", "no tool named gone"), (f"g: [{', '.join(MANY)}]", "1 to 64"), ("g" * 60 + ": t0", "shorten")],
)
def test_a_wrong_group_is_an_error_in_the_file(tmp_path, group, told):
    assert told in problems(tmp_path, in_upstream(f"{TOOLS}groups:\n  {group}"))[0].message
