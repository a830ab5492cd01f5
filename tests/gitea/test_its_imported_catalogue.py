"""Gitea, behind the catalogue that is made from its own description."""

import json
import urllib.request

import pytest
import yaml
from jsonschema import Draft202012Validator

from gateway.importers.openapi import catalogue
from gateway.importers.openapi.documents import Documents
from tests.support.mcp_wire import RawClient


@pytest.fixture(scope="module")
def described(gitea, tmp_path_factory):
    path = tmp_path_factory.mktemp("gitea") / "swagger.json"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{gitea.url}/swagger.v1.json") as reply:
        path.write_bytes(reply.read())
    return path


@pytest.fixture(scope="module")
def imported(gitea, described):
    return catalogue.draft(Documents(described), "gitea", gitea.url).text


@pytest.fixture
async def remit(start_remit, gitea, imported, monkeypatch):
    """With the one edit that the file asks for."""
    monkeypatch.setenv("GITEA_AUTHORIZATION", f"token {gitea.tokens['boss']}")
    return await start_remit(imported.replace("# headers:\n    # ", "headers:\n    "))


@pytest.fixture
async def agent(delegator):
    return await delegator.agent(["gitea__issue-read", "gitea_issueCreateIssue"], ["gitea:read", "gitea:write"])


def test_every_operation_is_a_tool_with_a_valid_schema(described, imported):
    upstream = yaml.load(imported, yaml.CSafeLoader)["upstreams"]["gitea"]
    operations = [each for item in json.loads(described.read_bytes())["paths"].values() for each in item.values()]

    assert sorted(upstream["tools"]) == sorted(operation["operationId"] for operation in operations)
    assert {key for group in upstream["groups"].values() for key in group} == upstream["tools"].keys()
    assert set(upstream["refuse_params"]) == {"access_token", "sudo", "token"}
    assert not upstream.keys() & {"credential_header", "pass_headers"}
    assert upstream["tools"]["adminGetRunnerRegistrationToken"]["effect"] == "irreversible"
    for tool in upstream["tools"].values():
        Draft202012Validator.check_schema(tool["input_schema"])


async def test_an_agent_works_over_http_and_over_mcp(delegator, agent, repository):
    issues, where = f"/gitea{repository}/issues", {"owner": "boss", "repo": agent.key}
    await delegator.approve(await agent.post(issues, {"title": "over HTTP"}))
    assert (await agent.post(issues, {"title": "over HTTP"})).status == 201
    assert (await agent.get(issues, headers={"Sudo": "other"})).refusal[1] == "header_refused"

    client = await RawClient.connected(agent)
    asked = await client.call("gitea_issueCreateIssue", where | {"title": "over MCP"})
    assert asked.reason == "approval_required"
    await delegator.approve(asked)
    assert json.loads((await client.call("gitea_issueCreateIssue", where | {"title": "over MCP"})).text)["number"] == 2

    page = await client.call("gitea_issueListIssues", where | {"limit": 1, "page": 2})
    assert [issue["title"] for issue in json.loads(page.result["content"][0]["text"])] == ["over HTTP"]
    assert [issue["title"] for issue in (await agent.get(issues)).ok()] == ["over MCP", "over HTTP"]
