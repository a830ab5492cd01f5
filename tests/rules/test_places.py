"""A rule is satisfied only by a field that is where the upstream looks for it."""

from tests.core.reading import FORM
from tests.support.mcp_wire import RawClient, ScriptedUpstream
from tests.support.rules import ALLOWED, BY_RULE, paying, rule, with_tools

AMBIGUOUS = (400, "ambiguous_request")
SMALL = ("rules:", rule("!has(args.amount) || double(args.amount) > 500.0"))


async def test_a_method_with_a_body_has_its_fields_there(start, upstream):
    _, agent = await start(paying(*SMALL))

    for body in ({"note": "x"}, {}, None):
        reply = await agent.post("/crm/pay?amount=5", body)
        assert reply.refusal == AMBIGUOUS and "query_arguments" in str(reply.json)
    assert upstream.seen == []
    assert (await agent.post("/crm/pay?note=x", {"amount": 5})).refusal == ALLOWED


async def test_with_no_body_a_field_in_the_query_can_refuse_but_not_ask_a_human(start):
    rules = rule("double(args.amount) > 500.0", "halt"), rule("double(args.amount) > 50.0", "step_up")
    _, agent = await start(paying("rules:", *rules))

    assert (await agent.post("/crm/pay?amount=90")).refusal == AMBIGUOUS
    assert (await agent.post("/crm/pay?amount=900")).json["verdict"] == "quarantine"


async def test_a_field_under_query_arguments_is_read_only_there(start):
    _, agent = await start(paying("query_arguments: amount", *SMALL))

    assert (await agent.post("/crm/pay", {"amount": 5})).refusal == AMBIGUOUS
    assert (await agent.post("/crm/pay?amount=900", {"note": "x"})).refusal == BY_RULE
    assert (await agent.post("/crm/pay?amount=5", {"note": "x"})).refusal == ALLOWED
    assert (await (await RawClient.connected(agent)).call("crm_pay", {"amount": 5, "note": "x"})).reason is None


async def test_a_delete_has_its_fields_in_the_query_unless_it_is_given_a_body_format(start):
    remit, agent = await start(paying(*SMALL).replace("POST", "DELETE"))

    async def in_query_and_in_body():
        replies = (
            await agent.request("DELETE", "/crm/pay?amount=5"),
            await agent.request("DELETE", "/crm/pay", {"amount": 5}),
        )
        return [reply.refusal for reply in replies]

    assert await in_query_and_in_body() == [ALLOWED, AMBIGUOUS]
    await remit.reload(paying("body_format: json", *SMALL).replace("POST", "DELETE"))
    assert await in_query_and_in_body() == [AMBIGUOUS, ALLOWED]


async def test_json_that_is_called_a_form_gives_a_rule_no_field(start):
    _, agent = await start(paying(*SMALL))

    reply = await agent.post("/crm/pay", data='{"note":"m&amount=5&"}', headers={"Content-Type": FORM})

    assert reply.refusal == AMBIGUOUS


async def test_a_binding_holds_in_a_completion_and_in_the_query_of_a_uri(start_remit):
    tools = with_tools("""
        ask: {prompt: ask, bind: {owner: agent.key}}
        doc: {uri: "docs://x/{page}", bind: {owner: agent.key}}
        home: {uri: "home://x/{owner}", bind: {owner: agent.key}}
    """)
    ask, home = {"type": "ref/prompt", "name": "crm_ask"}, {"type": "ref/resource", "uri": "home://x/{owner}"}

    def completing(name="topic", value="", ref=ask, **more):
        return "completion/complete", {"ref": ref, "argument": {"name": name, "value": value}, **more}

    def reading(uri, **more):
        return "resources/read", {"uri": uri, **more}

    cases = [
        (completing(context={"arguments": {"owner": "bot"}}), "allowed"),
        (completing(context={"arguments": {"owner": "other"}}), "rule"),
        (completing("owner", "other"), "rule"),
        (completing("owner", "bot", home), "allowed"),
        (completing("owner", "other", home), "rule"),
        (completing(context={"Arguments": {"owner": "other"}}), "ambiguous_request"),
        (completing(context={"arguments": [["owner", "other"]]}), "ambiguous_request"),
        (completing(arguments={"owner": "bot"}), "ambiguous_request"),
        (reading("docs://x/a?owner=bot"), "allowed"),
        (reading("docs://x/a?%6Fwner=other"), "rule"),
        (reading("docs://x/a?owner=bot&Owner=other"), "ambiguous_request"),
        (reading("docs://x/a?owner=bot#x"), "ambiguous_request"),
        (reading("home://x/bot?owner=other"), "ambiguous_request"),
        (reading("docs://x/a", arguments={"owner": "bot"}), "ambiguous_request"),
    ]
    async with ScriptedUpstream().serving() as server:
        remit = await start_remit(tools.replace("url: UPSTREAM", f"mcp: {server.url}"))
        agent = await remit.admin.agent(["crm_ask", "crm_doc", "crm_home"], key="bot")
        client = await RawClient.connected(agent)
        for request, _ in cases:
            await client.request(*request)

    recorded = await remit.sql("SELECT reason FROM trail WHERE kind = 'decision' ORDER BY seq")
    assert [row[0] for row in recorded] == [reason for _, reason in cases]
