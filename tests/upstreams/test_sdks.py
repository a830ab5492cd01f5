"""Vendors' own SDKs, given only the gateway's URL and a credential, on the example catalogues."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

import github
import gitlab
import openai
import pytest
import slack_sdk
import stripe
from aiohttp import web

from tests.support.examples import at_the_mock
from tests.support.stack import UPSTREAM_SECRET


@dataclass
class Sdk:
    """`tools` leaves out whatever the SDK asks for unbidden."""

    connect: Callable
    error: type[Exception]
    tools: list[str]
    read: Callable
    write: Callable
    irreversible: Callable


def gitlab_signed_in(url, key):
    client = gitlab.Gitlab(url, private_token=key)
    client.auth()
    return client


def slack_signed_in(url, key):
    client = slack_sdk.WebClient(key, base_url=url)
    client.auth_test()
    return client


SDKS = {
    "github": Sdk(
        lambda url, key: github.Github(base_url=url, auth=github.Auth.Token(key)),
        github.GithubException,
        ["list_issues", "create_issue", "delete_repository"],
        lambda client: [issue.title for issue in client.get_repo("team/app").get_issues()],
        lambda client: client.get_repo("team/app").create_issue("Broken"),
        lambda client: client.get_repo("team/app").delete(),
    ),
    "gitlab": Sdk(
        gitlab_signed_in,
        gitlab.GitlabError,
        ["list_issues", "create_issue", "delete_project"],
        lambda client: [issue.title for issue in client.projects.get("team/app").issues.list(get_all=True)],
        lambda client: client.projects.get("team/app").issues.create({"title": "Broken"}),
        lambda client: client.projects.delete("team/app"),
    ),
    "stripe": Sdk(
        lambda url, key: stripe.StripeClient(key, base_addresses={"api": url}),
        stripe.StripeError,
        ["list_customers", "create_customer", "create_refund"],
        lambda client: [customer.id for customer in client.v1.customers.list().data],
        lambda client: client.v1.customers.create({"name": "Acme"}),
        lambda client: client.v1.refunds.create({"charge": "ch_1", "amount": 500}),
    ),
    "slack": Sdk(
        slack_signed_in,
        slack_sdk.errors.SlackApiError,
        ["list_channels", "post_message", "delete_message"],
        lambda client: [channel["id"] for channel in client.conversations_list(limit=2)["channels"]],
        lambda client: client.chat_postMessage(channel="C1", text="Hello"),
        lambda client: client.chat_delete(channel="C1", ts="1.2"),
    ),
    "openai": Sdk(
        lambda url, key: openai.OpenAI(base_url=url, api_key=key),
        openai.APIStatusError,
        ["get_files", "create_chat_completion", "upload_file"],
        lambda client: [file.id for file in client.files.list().data],
        lambda client: client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hello"}]),
        lambda client: client.files.create(file=("notes.txt", b"some notes"), purpose="assistants"),
    ),
}
each_sdk = pytest.mark.parametrize("name", SDKS)


def is_write(method, target):
    return method != "GET" and not target.startswith(("/api/auth.test", "/api/conversations.list"))


async def as_any_vendor(request):
    """One body that each SDK can take for its own. Like the real ones, it names itself, and has pages."""
    own_url = request.url.with_query(None)
    if request.method == "GET" and request.path.endswith("/issues"):
        if "page" in request.query:
            return web.json_response([{"title": "second"}])
        return web.json_response([{"title": "first"}], headers={"Link": f'<{own_url}?page=2>; rel="next"'})
    items = [{"id": "first"}, {"id": "second"}]
    listed = {"object": "list", "data": items, "channels": items} if request.method == "GET" else {"channels": items}
    return web.json_response({"ok": True, "id": 7, "url": str(own_url), **listed})


@pytest.fixture
async def remit(start_remit, upstream, name):
    upstream.respond = as_any_vendor
    return await start_remit(at_the_mock(name))


@pytest.fixture
async def agent(remit, name):
    declared = [f"{name}_{tool}" for tool in SDKS[name].tools]
    tools = remit.gateway.catalogue.current.tools("default")
    agent = await remit.admin.agent(declared, sorted({tools[tool].permission for tool in declared}))
    yield agent
    assert not (await remit.admin.get(agent.path)).ok()["quarantined"]


@pytest.fixture
async def use(remit, agent, name):
    client = await asyncio.to_thread(SDKS[name].connect, f"{remit.agents_url}/{name}", agent.token)
    return lambda action: asyncio.to_thread(action, client)


def writes(upstream):
    return [seen for seen in upstream.seen if is_write(seen.method, seen.target)]


@each_sdk
async def test_a_read_works_and_every_request_goes_through_the_gate(name, use, agent, upstream):
    assert await use(SDKS[name].read) == ["first", "second"]

    for seen in upstream.seen:
        assert seen.headers["Remit-Agent"] == agent.key
        assert UPSTREAM_SECRET in str(seen.headers) and agent.token not in str(seen)


@each_sdk
async def test_the_exception_holds_the_approval_link_and_the_repeated_call_runs_once(name, use, remit, upstream):
    sdk = SDKS[name]
    with pytest.raises(sdk.error) as asked:
        await use(sdk.irreversible)
    link = re.search(r"http://localhost:\d+(/approvals/[0-9a-f-]{36})", str(asked.value))
    assert link and writes(upstream) == [], str(asked.value)

    (await remit.admin.present("POST", f"{link[1]}/approve")).ok()
    await use(sdk.irreversible)

    with pytest.raises(sdk.error, match="a human must approve"):
        await use(sdk.irreversible)
    assert len(writes(upstream)) == 1


@each_sdk
async def test_a_write_that_the_upstream_drops_is_not_sent_again(name, use, upstream):
    async def drop_writes(request):
        if is_write(request.method, request.raw_path):
            request.transport.abort()
        return await as_any_vendor(request)

    upstream.respond = drop_writes

    with pytest.raises(SDKS[name].error, match="the call was sent, but no answer came"):
        await use(SDKS[name].write)
    assert len(writes(upstream)) == 1


@pytest.mark.parametrize("name", ["slack"])
async def test_a_credential_that_slacks_sdk_puts_in_a_field_never_reaches_slack(use, agent, upstream):
    # The SDK moves `token` to the header, but not out of a call's `data`.
    await use(lambda client: client.conversations_list(token=agent.token))
    await use(lambda client: client.chat_postMessage(token=agent.token, channel="C1", text="Hello"))
    with pytest.raises(slack_sdk.errors.SlackApiError, match="param_refused"):
        await use(lambda client: client.api_call("conversations.list", data={"token": agent.token}))

    assert len(upstream.seen) == 3 and agent.token not in str(upstream.seen)
