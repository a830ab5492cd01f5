"""The example catalogues load, and their rules do what their messages say."""

import re

import pytest

from tests.support.examples import FOLDER, NAMES, at_the_mock
from tests.support.processes import Host


async def test_the_examples_pass_remit_check_together(tmp_path):
    texts = [(FOLDER / f"{name}.yaml").read_text() for name in NAMES]
    async with Host.opened(tmp_path) as host:
        host.environment |= dict.fromkeys(re.findall(r"\$\{(\w+)\}", "".join(texts)), "secret")
        (tmp_path / "remit.yaml").write_text(f"include: {[str(FOLDER / f'{name}.yaml') for name in NAMES]}")

        checked = await host.run("check")

    assert checked.status == 0, checked.err


REVIEW, FILE = "/repos/o/r/pulls/1/reviews", "/repos/o/r/contents/a/b.txt"
NOTE = "/api/v4/projects/o%2Fr/merge_requests/1/notes"
CALLS = {
    "github": [
        ("POST", REVIEW, {"event": "COMMENT"}, 200),
        ("POST", REVIEW, {"event": "APPROVE"}, 428),
        ("PUT", FILE, {"branch": "agent/fix"}, 200),
        ("PUT", FILE, {"branch": "main"}, 428),
        ("PUT", FILE, {}, 428),
        ("PUT", f"{FILE}?branch=agent/fix", {"message": "m"}, 400),
        ("POST", f"{REVIEW}?event=COMMENT", {}, 400),
        ("POST", "/graphql", {"query": "{viewer{login}}"}, 428),
        ("POST", "/repos/o/r/keys", {}, 403),
    ],
    "gitlab": [
        ("POST", NOTE, {"body": "See a/b"}, 200),
        ("POST", NOTE, {"body": "Fine.\n/merge"}, 428),
        ("POST", f"{NOTE}?body=/merge", None, 400),
        ("POST", "/api/graphql", {}, 428),
        ("GET", "/api/v4/projects/1/variables", None, 403),
    ],
    "gitea": [("GET", "/api/v1/repos/search?q=a", None, 200), ("GET", "/api/v1/admin/users", None, 403)],
    "stripe": [
        ("POST", "/v1/refunds", {"charge": "ch_1", "amount": 50000}, 428),
        ("POST", "/v1/refunds", {"charge": "ch_1", "amount": 50001}, 403),
        ("POST", "/v1/refunds", {"charge": "ch_1"}, 403),
        ("POST", "/v1/customers/cus_1", {"name": "A"}, 200),
        ("POST", "/v1/refunds?amount=5", {"charge": "ch_1"}, 400),
        ("POST", "/v1/customers/cus_1", {"balance": -100}, 428),
        ("POST", "/v1/customers/cus_1", {"account_balance": -100}, 428),
        ("POST", "/v1/customers/cus_1", {"coupon": "FREE"}, 428),
        ("POST", "/v1/customers", {"promotion_code": "promo_1"}, 428),
    ],
    "slack": [
        ("POST", "/chat.postMessage", {"channel": "C1", "text": "Hello"}, 200),
        ("POST", "/chat.postMessage", {"channel": "C1", "text": "Hello <!here>"}, 428),
        ("POST", "/chat.postMessage?text=Hello", {"channel": "C1"}, 400),
    ],
}


@pytest.mark.parametrize("name", CALLS)
async def test_an_example_tells_harmless_calls_from_grave_ones(start_remit, name):
    remit = await start_remit(at_the_mock(name))
    tools = remit.gateway.catalogue.current.tools("default")
    agent = await remit.admin.agent(list(tools), sorted({tool.permission for tool in tools.values()}))

    for method, path, body, status in CALLS[name]:
        assert (await agent.request(method, f"/{name}{path}", body)).status == status, (path, body)
    assert not (await remit.admin.get(agent.path)).ok()["quarantined"]


async def test_reading_one_gitea_repository_does_not_open_the_search_of_all_issues(start_remit):
    remit = await start_remit(at_the_mock("gitea"))
    agent = await remit.admin.agent(["gitea_get_repository"], ["gitea:read"])

    assert (await agent.get("/gitea/api/v1/repos/o/r")).status == 200
    assert (await agent.get("/gitea/api/v1/repos/issues/search?q=a")).refusal == (403, "tool_undeclared")
