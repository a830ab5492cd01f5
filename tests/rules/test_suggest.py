"""`remit agent suggest`."""

from tests.support.rules import with_tools

CATALOGUE = with_tools("""
    get: {route: GET /get}
    version: {route: GET /version, ambient: true, permission: "crm:meta"}
    unused: {route: GET /unused, permission: "crm:unused"}
    delete: {route: GET /delete, effect: irreversible}
    bills: {route: GET /bills, permission: "crm:bills"}
    export: {route: GET /export}
    payroll: {route: GET /payroll, permission: "hr:read"}
    banned: {route: GET /banned, permission: "crm:banned", rules: [{when: "true", then: deny}]}
""")
DECLARED = [f"crm_{name}" for name in ("get", "version", "unused", "delete", "bills", "payroll", "banned")]
DELEGATED = ["crm:read", "crm:write", "crm:meta", "crm:unused"]


async def test_an_owner_is_told_the_least_that_covers_the_history_and_can_apply_it(start_remit, cli_as):
    remit = await start_remit(CATALOGUE)
    owner = await remit.admin.add_person("crm:*")
    agent, cli = await owner.agent(DECLARED, DELEGATED, key="bot"), cli_as(owner)

    async def statuses(*names):
        return [(await agent.get(f"/crm/{name}")).status for name in names]

    assert await statuses("get", "get", "version", "delete") == [200, 200, 200, 428]
    assert await statuses("bills", "payroll", "banned", "export") == [403] * 4
    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()

    found = await cli.json("agent suggest bot")

    least, refused = found["least"], found["refused"]
    assert (least["tools"], least["delegation"]) == (["crm_delete", "crm_get"], ["crm:meta", "crm:read", "crm:write"])
    assert least["calls"] == {"crm_get": 2, "crm_version": 1, "crm_delete": 1}
    assert (refused["tools"], refused["delegation"]) == (["crm_bills", "crm_export"], ["crm:bills"])
    assert least["commands"][0] in (await cli("agent suggest bot --since 1h")).stdout
    for command in (*least["commands"], *refused["commands"]):
        await cli(f"{command.removeprefix('remit ')} --password-stdin" if " grant " in command else command[6:])
    assert await statuses("get", "version", "delete", "bills", "export", "unused") == [200, 200, 428, 200, 200, 403]


async def test_what_was_withdrawn_is_listed_apart_with_a_warning(start_remit, cli_as):
    remit = await start_remit(CATALOGUE)
    tools, delegation = ["crm_get", "crm_payroll", "crm_unused"], ["crm:read", "hr:read"]
    agent, cli = await remit.admin.agent(tools, delegation, key="bot"), cli_as(remit.admin)
    await agent.get("/crm/get")
    await agent.get("/crm/payroll")
    await cli("agent withdraw bot --tool crm_payroll --delegate hr:read")

    found, printed = await cli.json("agent suggest bot"), (await cli("agent suggest bot")).stdout

    assert found["least"]["commands"] == ["remit agent withdraw bot --tool crm_unused"]
    assert found["widening"]["commands"] == ["remit agent grant bot --tool crm_payroll --delegate hr:read"]
    assert printed.index("agent withdraw") < printed.index("Warning") < printed.index("agent grant")


async def test_the_tool_that_brings_an_ambient_one_is_kept(start_remit, cli_as):
    remit = await start_remit(CATALOGUE)
    agent = await remit.admin.agent(["crm_get", "crm_unused"], DELEGATED)
    await agent.get("/crm/version")

    found = await cli_as(remit.admin).json(f"agent suggest {agent.key}")

    assert (found["least"]["tools"], found["widening"]["commands"]) == (["crm_get"], [])


async def test_an_ambient_tool_stays_declared_if_nothing_else_brings_it(start, cli_as):
    remit, _ = await start(CATALOGUE, [])
    agent = await remit.admin.agent(DECLARED, DELEGATED)
    await agent.get("/crm/version")

    assert (await cli_as(remit.admin).json(f"agent suggest {agent.key}"))["least"]["tools"] == ["crm_version"]


async def test_with_no_history_nothing_is_suggested(start, cli_as):
    remit, _ = await start(CATALOGUE, DECLARED)

    printed = (await cli_as(remit.admin)("agent suggest bot")).stdout

    assert "nothing shows what it needs" in printed and "withdraw" not in printed
    await cli_as(await remit.admin.add_person())("agent suggest bot", status=5)
