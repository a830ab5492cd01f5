"""How a call over MCP reads on the pages."""

from tests.support.clients import Client
from tests.support.forms import copyable, text_of, visiting
from tests.support.plain_mcp import approval_id, call_tool, run_approved, send


async def test_a_decision_says_whether_the_answer_was_an_error(remit, visitor, mcp_agent):
    for a, expected in (
        (1, 'good"> The upstream answered, after'),
        ("x", 'warn"> The upstream answered with an error'),
    ):
        reply = await call_tool(mcp_agent, "files_add", a=a, b=2)
        await remit.admin.outcome(reply)

        page = text_of(await visitor.get(f"/trail/{reply.decision_id}"))
        assert expected in page
        assert "tools/call add, over MCP" in page


async def test_a_later_round_links_to_the_call_that_it_continues(remit, visitor, mcp_agent):
    first = await run_approved(remit.admin, mcp_agent, "files_confirm_wipe", target="disk-7")
    asking = first.ok()["result"]
    answers = {key: {"action": "accept", "content": {"confirm": True}} for key in asking["inputRequests"]}
    params = {"arguments": {"target": "disk-7"}, "requestState": asking["requestState"], "inputResponses": answers}

    second = await send(mcp_agent, "tools/call", name="files_confirm_wipe", **params)

    assert "The upstream asked for input, after" in text_of(await visitor.get(f"/trail/{first.decision_id}"))
    page = text_of(await visitor.get(f"/trail/{second.decision_id}"))
    assert f'This continues <a href="/trail/{first.decision_id}">' in page
    assert "needs no approval" not in page


async def test_a_request_shows_its_arguments_and_other_params_but_no_path_or_header(visitor, mcp_agent):
    asked = await send(mcp_agent, "tools/call", name="files_wipe", arguments={"target": "disk-7"}, accept="*/*")

    page = text_of(await visitor.get(f"/approvals/{approval_id(asked)}"))

    assert "wants to call files_wipe</h1>" in page
    assert '<pre>tools/call files_wipe params.accept: "*/*" { "target": "disk-7" }</pre>' in page


async def test_a_request_says_how_the_same_call_went_before(remit, visitor, mcp_agent):
    for tool, target, expected in (
        ("files_wipe", "disk-7", "and the upstream answered."),
        ("files_wipe", None, "and the upstream answered with an error."),
        ("files_confirm_wipe", "disk-7", "and the upstream asked for input."),
    ):
        await run_approved(remit.admin, mcp_agent, tool, target=target)
        again = f"/approvals/{approval_id(await call_tool(mcp_agent, tool, target=target))}"

        assert expected in text_of(await visitor.get(again))

    without_the_trail = await visiting(remit, await remit.admin.add_person("approvals:decide", "files:write"))
    assert "and the upstream asked for input." in text_of(await without_the_trail.get(again))


async def test_a_new_credential_comes_with_a_url_that_works_for_each_upstream(remit, visitor, mcp_agent):
    page = await visitor.submit(f"{mcp_agent.path}/credentials", hours="1", purpose="Adding up")

    pasted = Client(remit.http, copyable(page, "MCP URL for files"), copyable(page, "Key"))
    added = await send(pasted, "tools/call", "", name="add", arguments={"a": 1, "b": 2})
    assert added.ok()["result"]["structuredContent"] == {"result": 3}
    assert "Base URL for crm" in text_of(page)
    assert "Base URL for files" not in text_of(page)
