"""Configuration for MCP clients: each in its own format, the same on the pages, and never with a secret."""

import ast
import html
import json

from tests.support.visitor import Visitor


async def test_each_client_gets_its_own_format_and_way_to_the_credential(cli, remit):
    await remit.admin.agent(key="bot")
    url = f"{remit.gateway.agents_url}/mcp"

    async def printed(client):
        return (await cli(f"agent connect bot --client {client}")).stdout

    def server(credential, **more):
        return {"remit": {"url": url, "headers": {"Authorization": f"Bearer {credential}"}, **more}}

    assert json.loads(await printed("claude-code")) == {"mcpServers": server("${REMIT_AGENT_TOKEN}", type="http")}
    assert json.loads(await printed("cursor")) == {"mcpServers": server("${env:REMIT_AGENT_TOKEN}")}
    vscode = json.loads(await printed("vscode"))
    (prompt,) = vscode["inputs"]
    assert (prompt["type"], prompt["password"]) == ("promptString", True)
    assert vscode["servers"] == server(f"${{input:{prompt['id']}}}", type="http")
    call = ast.parse(await printed("openai-agents")).body[-1].value
    given = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    assert int(given["client_session_timeout_seconds"]) > 60
    assert repr(url) in given["params"]
    assert "os.environ['REMIT_AGENT_TOKEN']" in given["params"]


async def test_all_four_are_printed_for_one_upstream_if_it_exists(cli, remit, agent):
    found = await cli.json(f"agent connect {agent.id} --upstream crm")

    assert [it["client"] for it in found] == ["claude-code", "cursor", "vscode", "openai-agents"]
    assert all(f'"{remit.gateway.agents_url}/mcp/crm"' in it["text"] for it in found)
    assert all(f"--agent {agent.key}" in it["command"] for it in found)
    assert "no such upstream" in (await cli(f"agent connect {agent.key} --upstream files", status=5)).stderr
    await cli(f"agent connect {agent.key} --client emacs", status=2)


async def test_the_pages_show_the_same_but_not_beside_a_credential_for_http_only(cli, remit, agent):
    visitor, home = Visitor(remit), f"/agents/{agent.key}"
    await visitor.sign_in()
    http_only = (await remit.admin.post(f"{agent.path}/credentials", {"kind": "api"})).ok()

    for reply, option, count in [
        (await visitor.get(f"{home}/mcp?upstream="), "", 4),
        (await visitor.get(f"{home}/mcp?upstream=crm"), "--upstream crm", 4),
        (await visitor.submit(f"{home}/credentials", hours="1"), "", 4),
        (await visitor.submit(f"{home}/credentials", rotate=http_only["id"], sure="1"), "", 0),
    ]:
        assert reply.status == 200
        page = html.unescape(reply.body.decode())
        assert sum(it["text"] in page for it in await cli.json(f"agent connect {agent.key} {option}")) == count
