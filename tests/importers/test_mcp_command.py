"""`remit import mcp` as a process, against real servers."""

import re
import socket
import sys

import pytest
from aiohttp import web

from tests.mcp_peers import servers
from tests.support.plain_mcp import approval_id, call_tool, send
from tests.support.processes import Host

SECRET = "hunter2-hunter2"


@pytest.fixture
async def host(tmp_path):
    async with Host.opened(tmp_path) as opened:
        yield opened


async def imported(host, *arguments):
    """It leaves nothing out, and passes the check as it is."""
    process = await host.run("import", "mcp", "--name", "up", *arguments)
    (host.folder / "remit.yaml").write_text(process.ok())
    assert "Left out" not in process.err
    assert "The file is valid." in (await host.run("check")).ok()
    return process.out


def uncommented(text):
    return re.sub(r"(?m)^    # (?=headers:|env:|  )", "    ", text)


async def agent_with_every_tool(remit):
    names = [tool["name"] for tool in (await remit.admin.get("/tools")).ok()["items"]]
    return await remit.admin.agent(names, ["up:read", "up:write"])


async def result_of(agent, method, **params):
    return (await send(agent, method, "/mcp/up", **params)).ok()["result"]


async def test_a_server_at_a_url_is_served_from_what_was_imported(host, start_remit, monkeypatch):
    with servers.fixture_server() as url:
        text = await imported(host, url, "--header", f"Authorization: Bearer {SECRET}")
        assert SECRET not in text
        monkeypatch.setenv("UP_AUTHORIZATION", "the-real-one")
        agent = await agent_with_every_tool(await start_remit(uncommented(text)))

        listed = {tool["name"]: tool for tool in (await result_of(agent, "tools/list"))["tools"]}
        seen = (await result_of(agent, "tools/call", name="whoami"))["structuredContent"]

        assert (listed["add"]["description"], listed["add"]["inputSchema"]["required"]) == (
            "Add two integers.",
            ["a", "b"],
        )
        assert seen["headers"]["authorization"] == "Bearer the-real-one"
        assert approval_id(await call_tool(agent, "up_wipe", target="disk-7"))
        assert (await result_of(agent, "prompts/get", name="test_simple_prompt"))["messages"]
        for uri in ("test://static-text", "test://template/7/data"):
            assert (await result_of(agent, "resources/read", uri=uri))["contents"][0]["uri"] == uri


async def test_a_command_is_served_from_what_was_imported(host, start_remit, monkeypatch):
    host.environment |= servers.EVERYTHING_ENVIRONMENT
    text = await imported(host, "--env", "GZIP_ALLOWED_DOMAINS", "--", *servers.everything_command())
    monkeypatch.setenv("GZIP_ALLOWED_DOMAINS", "localhost")
    agent = await agent_with_every_tool(await start_remit(uncommented(text)))

    echoed = await result_of(agent, "tools/call", name="echo", arguments={"message": "hello"})
    first, *_ = (await result_of(agent, "resources/list"))["resources"]

    assert "#   GZIP_ALLOWED_DOMAINS: ${GZIP_ALLOWED_DOMAINS}" in text
    assert echoed["content"][0]["text"] == "Echo: hello"
    assert (await result_of(agent, "resources/read", uri=first["uri"]))["contents"]


async def test_a_legacy_server_gives_the_same_tools_over_either_transport(host):
    with servers.fixture_server("--legacy-only") as url:
        texts = [await imported(host, url), await imported(host, "--", *servers.fixture_command("--legacy-only"))]

    over_http, over_stdio = (text.partition("\n    tools:\n")[2] for text in texts)
    assert over_http == over_stdio != ""


async def test_a_dead_url_is_one_sentence(host):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        failed = await host.run("import", "mcp", f"http://127.0.0.1:{unheard.getsockname()[1]}/mcp", "--name", "up")

    assert failed.complaint() == "The server's tools could not be listed: it could not be reached, or did not answer.\n"


@pytest.mark.parametrize("body", ["No.", '{"jsonrpc": "2.0", "id": null, "error": {"code": 401, "message": "No."}}'])
async def test_a_401_says_how_to_give_a_credential(host, aiohttp_raw_server, body):
    async def refuse(request):
        return web.Response(status=401, text=body)

    server = await aiohttp_raw_server(refuse)

    (line,) = (await host.run("import", "mcp", str(server.make_url("/mcp")), "--name", "up")).complaint().splitlines()

    assert "HTTP 401, so give a credential that it accepts with --header" in line


async def test_a_command_that_fails_is_heard(host):
    absent = await host.run("import", "mcp", "--name", "up", "--", host.folder / "absent")
    failing = await host.run("import", "mcp", "--name", "up", "--", sys.executable, "-c", "exit('No key is set.')")

    assert absent.complaint().endswith("could not be started: No such file or directory.\n")
    assert re.fullmatch(
        r"(No key is set\.\n)+The server's tools could not be listed: its process .*\n", failing.complaint()
    )
