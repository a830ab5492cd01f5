"""How MCP upstreams and calls read at the command line."""

import re

from tests.support.plain_mcp import approval_id, call_tool, run_approved


async def test_a_new_credential_comes_with_the_urls_that_it_works_at(cli, mcp_agent):
    for kind, expected in {
        "workload": [("Base", "crm"), ("MCP", "mcp/files")],
        "mcp": [("MCP", "mcp/crm"), ("MCP", "mcp/files")],
    }.items():
        printed = (await cli(f"agent credential mint {mcp_agent.key} --purpose Testing --kind {kind}")).stdout

        assert re.findall(r"(\w+) URL +http://[^/]+/(.*)", printed) == expected
        assert ("curl" in printed) == (kind == "workload")


async def test_a_request_says_how_the_same_call_went_before(cli, remit, mcp_agent):
    for tool, target, expected in (
        ("files_wipe", "disk-7", "already ran, at"),
        ("files_wipe", None, "already ran and got an error, at"),
        ("files_confirm_wipe", "disk-7", "may already have run, at"),
    ):
        await run_approved(remit.admin, mcp_agent, tool, target=target)
        again = approval_id(await call_tool(mcp_agent, tool, target=target))

        assert expected in (await cli(f"approval show {again}")).stdout
