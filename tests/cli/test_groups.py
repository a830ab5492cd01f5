"""Groups of tools at the command line."""

from tests.catalogue.files import in_upstream

TOOLS = "tools: {a: {route: GET /a}, b: {route: GET /b}, c: {route: GET /c}}"


async def test_a_group_is_declared_granted_and_withdrawn_as_its_tools(remit, cli):
    await remit.reload(in_upstream(TOOLS + "\ngroups: {first: [a, b], last: [b, c]}"))
    steps = [
        ("create bot --tool crm__first --password-stdin", "ab"),
        ("withdraw bot --tool crm__last", "a"),
        ("grant bot --tool crm__last --password-stdin", "abc"),
    ]
    for command, keys in steps:
        await cli(f"agent {command}")

        agent = (await remit.admin.get("/agents/bot")).ok()
        assert (agent["tools"], agent["delegation"]) == ([f"crm_{key}" for key in keys], ["crm:read"])
