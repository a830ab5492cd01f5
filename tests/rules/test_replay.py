"""`remit replay`."""

import asyncio
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.mcp_scene import DECLARED, DELEGATION, FILES, over_http, placed
from tests.support.mcp_wire import RawClient, ScriptedUpstream, tool
from tests.support.rules import pay, paying, rule, with_tools
from tests.support.stack import CRM


@pytest.fixture
def replay(cli_as, tmp_path):
    async def run(remit, catalogue, options=""):
        (tmp_path / "new.yaml").write_text(catalogue.replace("UPSTREAM", "${UNSET_IN_TESTS}"))
        return await cli_as(remit.admin).json(f"replay --config {tmp_path}/new.yaml {options}")

    return run


def changes(report):
    return {(each["tool"], each["from"], each["to"], each["reason"]): each["count"] for each in report["changes"]}


def gaps(report):
    return Counter(each["reason"] for each in report["cannot_replay"] for _ in range(each["count"]))


async def test_an_unchanged_file_changes_nothing(start, replay):
    ruled = "      pay: {route: POST /pay, effect: write, limit: [7/hour, 5/session], redact: card, rules: [RULES]}\n"
    rules = "{when: 'args.amount > 9', then: step_up}, {when: 'has(args.card) && args.card == \"x\"', then: deny}"
    async with ScriptedUpstream().serving() as server:
        server.lists["tools"] = [tool("read"), tool("delete")]
        catalogue = CRM + ruled.replace("RULES", rules) + placed(FILES, *over_http(server)).replace("upstreams:", "")
        remit, _ = await start(catalogue)
        tools = ["crm_pay", "crm_get_contact", "crm_refund", *DECLARED]
        agent = await remit.admin.agent(tools, [*DELEGATION, "crm:read", "crm:write"])
        await remit.admin.approve(await pay(agent, amount=10))
        for fields in ({"amount": 10}, {}, {"amount": 1, "card": "x"}, {"Amount": 1}):
            await pay(agent, **fields)
        await asyncio.gather(*(pay(agent, amount=1) for _ in range(12)))
        for path in ("/crm/contacts/a%20b", "/crm/debug/x", "/nowhere/x", "/files/x"):
            await agent.get(path)
        client = await RawClient.connected(agent)
        for name in ("crm_get_contact", "crm_refund", "files_read", "files_delete", "nowhere_x"):
            await client.call(name, {"id": "7"})
        await client.request("prompts/get", {"name": "files_greeting"})
        await client.request("resources/read", {"uri": "file:///docs/a.txt"})
        await client.call("files_unknown")
        await agent.get("/crm/export")

    report = await replay(remit, catalogue)

    reasons = [row[0] for row in await remit.sql("SELECT reason FROM trail WHERE kind = 'decision' ORDER BY seq")]
    assert set(reasons) >= {"rule", "rule_error", "rate_limited", "route_refused", "tool_undeclared"}
    assert (report["calls"], reasons.count("agent_quarantined")) == (len(reasons), 1), reasons
    assert (changes(report), gaps(report)) == ({}, {"malformed_request": 2})


async def test_new_rules_are_applied_to_the_recorded_fields(start, replay, cli_as, tmp_path):
    remit, agent = await start(paying("record: [amount, order]"))
    replies = [await pay(agent, amount=amount, order={"rush": amount == 2}) for amount in (1, 2, 50.5, 900, 901)]
    await pay(agent, amount="1", order={"rush": False})
    rules = rule("args.amount > 100"), rule("args.amount > 50", "step_up"), rule("args.order.rush", "halt")

    report = await replay(remit, paying("rules:", *rules), "--since 1h")

    assert report["changes"][0] == {
        "agent_key": "bot",
        "tool": "crm_pay",
        "from": "allow",
        "to": "deny",
        "reason": "rule",
        "count": 2,
        "example": replies[3].decision_id,
    }
    assert {change[2:] for change in changes(report)} == {
        ("deny", "rule"),
        ("deny", "rule_error"),
        ("step_up", "approval_required"),
        ("quarantine", "rule"),
    }
    printed = (await cli_as(remit.admin)(f"replay --config {tmp_path}/new.yaml")).stdout
    assert "Of 6 calls, 5 would get another verdict" in printed and "bot\tcrm_pay\tallow\tdeny\trule\t2" in printed


async def test_a_field_that_the_trail_lacks_is_not_guessed(start, replay):
    remit, agent = await start(paying("record: card", "redact: card"))
    await pay(agent, card="4000", amount=5)
    await agent.post("/crm/pay")

    for name, gap in (("card", "field_withheld"), ("amount", "field_not_recorded")):
        report = await replay(remit, paying("rules:", rule(f"!has(args.{name})")))
        assert (gaps(report), changes(report)) == ({gap: 1}, {("crm_pay", "allow", "deny", "rule"): 1})
        assert name in report["cannot_replay"][0]["detail"]


async def test_a_field_that_only_seemed_absent_is_not_taken_for_absent(start, replay):
    remit, agent = await start(paying("record: amount"))
    await agent.post("/crm/pay", data='{"amount":900}', headers={"Content-Type": "text/plain"})
    for body in ([{"amount": 900}], {"amount.value": 900}, None):
        await agent.post("/crm/pay", body)
    await remit.reload(paying("rules:", rule("has(args.amount) && double(args.amount) > 900.0")))
    await pay(agent, note="A rule looked for the amount")
    await agent.post("/crm/pay?amount=5")

    report = await replay(remit, paying("rules:", rule("has(args.amount) && double(args.amount) > 500.0")))

    assert (report["calls"], changes(report)) == (6, {})
    assert gaps(report) == {"field_may_be_hidden": 3, "malformed_request": 1}


async def test_limits_are_counted_from_the_replayed_allows(start, replay):
    remit, agent = await start(paying("record: amount", "limit: 4/hour"))
    for amount in (900, 900, 1):
        await pay(agent, amount=amount)
    since = f"--since {datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    for _ in range(4):
        await pay(agent, amount=1)
    limited, freed = ("crm_pay", "allow", "deny", "rate_limited"), ("crm_pay", "deny", "allow", "allowed")

    assert changes(await replay(remit, paying("limit: 2/session"))) == {limited: 2}
    assert changes(await replay(remit, paying("limit: 4/hour"), since)) == {}
    assert changes(await replay(remit, paying("limit: 5/day"), since)) == {freed: 1}
    with_rule = await replay(remit, paying("limit: 4/hour", "rules:", rule("args.amount > 100")))
    assert changes(with_rule) == {("crm_pay", "allow", "deny", "rule"): 2, freed: 2}


GET, LIST = 'get: {route: "GET /contacts/{id}"}\n', "list: {route: GET /contacts}\n"
NEW_FILES = {
    "route_refused": with_tools(GET, "refuse: GET /contacts/me"),
    "tool_undeclared": with_tools(f"{GET}me: {{route: GET /contacts/me}}"),
    "tool_withdrawn": with_tools(GET.replace("get", "show")),
    "unknown_upstream": with_tools(GET).replace("crm", "erp"),
    "not_delegated": with_tools(GET.replace('"}', '", permission: "crm:secrets"}')),
    "approval_required": with_tools(GET.replace('"}', '", effect: irreversible}')),
    "ambiguous_request": with_tools(f"{GET}me: {{route: GET /contacts/ME}}"),
    "rule": with_tools(GET.replace('"}', '", bind: {id: agent.key}}')),
}


@pytest.mark.parametrize("reason", NEW_FILES)
async def test_it_foretells_what_the_gate_does_after_a_reload(start, replay, reason):
    remit, agent = await start(with_tools(GET), ["crm_get"])
    await agent.get("/crm/contacts/me")

    (change,) = (await replay(remit, NEW_FILES[reason]))["changes"]
    await remit.reload(NEW_FILES[reason])
    real = (await agent.get("/crm/contacts/me")).json

    assert (change["to"], change["reason"]) == (real["verdict"], real["reason"]) == (real["verdict"], reason)


async def test_declarations_that_were_not_read_are_not_guessed(start, replay):
    remit, agent = await start(with_tools(GET + LIST), ["crm_get"])
    await agent.get("/crm/contacts/me")
    await agent.get("/erp/orders")
    moved = with_tools(f"{GET}list: {{route: GET /contacts/me}}") + "  erp:\n    url: UPSTREAM\n"

    report = await replay(remit, moved)

    assert (report["changed"], report["not_replayed"], set(gaps(report))) == (0, 2, {"declarations_not_read"})


async def test_it_needs_a_valid_file_and_trail_read_but_no_secret(start, cli_as, tmp_path):
    remit, _ = await start(paying())
    (tmp_path / "more.yaml").write_text("upstreams: {erp: {command: ['${UNSET}'], env: {A: '${UNSET}'}}}")
    secretive = with_tools(GET, "headers: {Authorization: '${UNSET}'}") + "database_url: ${UNSET}\ninclude: more.yaml\n"
    (file := tmp_path / "new.yaml").write_text(secretive)

    assert (await cli_as(remit.admin).json(f"replay --config {file}"))["calls"] == 0
    await cli_as(await remit.admin.add_person())(f"replay --config {file}", status=4)
    file.write_text(with_tools(GET, "refuze: GET /a"))
    assert ":4: " in (await cli_as(remit.admin)(f"replay --config {file}", status=2)).output
