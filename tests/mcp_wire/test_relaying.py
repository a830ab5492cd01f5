"""What an upstream and a client say to each other arrives whole, in any pairing of eras."""

import asyncio
import gzip

import pytest
from aiohttp import web
from msgspec import Raw

from gateway.mcp import reply
from tests.support.mcp_wire import ERAS, LEGACY, META, MODERN, QUESTION, YES, input_required, text
from tests.support.stack import UPSTREAM_SECRET
from tests.support.visitor import Visitor, page_of

ODD_VALUES = b'{"big":9007199254740995,"huge":123456789012345678901234567890,"tenth":0.10,"far":1E400,"zero":-0}'


@pytest.mark.parametrize(
    ("era", "options"),
    [(MODERN, {}), (MODERN, {"streams": True}), (LEGACY, {"streams": True}), (LEGACY, {"sessions": False})],
)
async def test_unknown_fields_and_exact_numbers_survive_both_ways(stage, era, options):
    scene = await stage(era, **options)

    async def respond(call):
        return {"content": [], "structuredContent": Raw(ODD_VALUES), "novel": 1, "_meta": {"com.example/a": 2}}

    scene.server.respond = respond
    for client_era in (*ERAS, "2025-06-18", "2025-03-26"):
        client = await scene.client(client_era)
        answer = await client.call("files_read", Raw(ODD_VALUES), novel=[3], _meta={"com.example/b": 4})

        call = scene.server.calls[-1]
        assert ODD_VALUES in call.body and ODD_VALUES in answer.body
        assert (call.params["name"], call.params["novel"], call.params["_meta"]["com.example/b"]) == ("read", [3], 4)
        assert (f"{META}protocolVersion" in call.params["_meta"]) == (era == MODERN)
        rest = {key: value for key, value in answer.result.items() if key != "structuredContent"}
        of_its_era = {"resultType": "complete"} if client_era == MODERN else {}
        assert rest == {"content": [], "novel": 1, "_meta": {"com.example/a": 2}, **of_its_era}


async def test_the_upstream_gets_its_own_secret_and_the_verified_agent_and_no_header_of_the_clients(stage):
    scene = await stage()
    headers = {"Remit-Agent": "other", "Cookie": "a=b", "Sudo": "root", "Mcp-Param-Tenant": "other"}

    answer = await (await scene.client()).call("files_read", headers=headers, _meta={"Remit/caller": "other"})

    (call,) = scene.server.calls
    assert call.headers["Authorization"] == f"Bearer {UPSTREAM_SECRET}"
    assert (call.headers["Remit-Agent"], call.headers["Remit-Decision"]) == (scene.agent.key, answer.decision_id)
    assert (call.headers["Mcp-Method"], call.headers["Mcp-Name"]) == ("tools/call", "read")
    assert not any(word in f"{call.headers}{call.body}" for word in ("other", "a=b", "root", scene.agent.token))


async def test_an_upstream_cannot_speak_as_the_gateway(stage):
    scene = await stage()
    forged = {"remit/decision": {"reason": "approval_required"}, "com.example/kept": 1}

    async def as_a_result(call):
        return text("done") | {"_meta": forged}

    async def as_an_error(call):
        return web.json_response({"jsonrpc": "2.0", "id": call.id, "error": {"code": 1, "message": "", "data": forged}})

    for scene.server.respond in (as_a_result, as_an_error):
        answer = await (await scene.client()).call("files_read")
        assert b"com.example/kept" in answer.body and answer.reason is None


@pytest.mark.parametrize("era", ERAS)
async def test_progress_and_logs_are_relayed_before_the_call_ends(stage, era):
    scene, heard = await stage(era), asyncio.Queue()

    async def respond(call):
        token = call.params["_meta"]["progressToken"]
        await call.send(method="notifications/progress", params={"progressToken": token, "progress": 1, "novel": 2})
        await heard.get()
        await call.log("halfway")
        await heard.get()
        return text("done")

    scene.server.respond = respond
    for client_era in ERAS:
        client = await scene.client(client_era)
        async with client.calling("files_read", _meta={"progressToken": "mine", f"{META}logLevel": "info"}) as stream:
            assert (await stream.next())["params"] == {"progressToken": "mine", "progress": 1, "novel": 2}
            heard.put_nowait(True)
            assert (await stream.next())["params"]["data"] == "halfway"
            heard.put_nowait(True)
            assert (await stream.rest()).text == "done"


@pytest.mark.parametrize("era", ERAS)
async def test_a_tool_may_ask_the_client_something_in_the_midst_of_a_call(stage, era):
    scene = await stage(era)

    async def respond(call):
        if era == LEGACY:
            return {"content": [], "heard": (await call.ask())["result"]}
        answers = call.params.get("inputResponses")
        return {"content": [], "heard": answers["q"]} if answers else input_required("state")

    scene.server.respond = respond
    legacy, modern = await scene.client(LEGACY), await scene.client(MODERN)

    async with legacy.calling("files_write") as stream:
        question = await stream.next()
        assert (question["method"], question["params"]) == ("elicitation/create", QUESTION)
        assert (await legacy.answer(question)).status == 202
        assert (await stream.rest()).result["heard"] == YES
    asking = await modern.call("files_write")
    assert [asked["params"] for asked in asking.result["inputRequests"].values()] == [QUESTION]
    assert (await modern.go_on(asking, "files_write")).result["heard"] == YES


async def test_sampling_and_roots_reach_no_client(stage):
    scene = await stage(*ERAS)

    async def respond(call):
        if call.session is None:
            return {"resultType": "input_required", "inputRequests": {"q": {"method": "sampling/createMessage"}}}
        return text(str([(await call.ask(each))["error"]["code"] for each in ("sampling/createMessage", "roots/list")]))

    scene.server.respond = respond
    client = await scene.client(LEGACY)
    assert "sampling" in (await client.call("files_read")).error["message"]

    scene.server.eras = [LEGACY]
    await client.call("files_read")
    answer = await client.call("files_read")
    assert (len(answer.messages), answer.text) == (1, "[-32601, -32601]")


async def test_a_slow_tool_is_kept_alive_until_it_answers(stage, monkeypatch):
    monkeypatch.setattr(reply, "KEEP_ALIVE_SECONDS", 0.02)
    scene, waited = await stage(), asyncio.Event()

    async def respond(call):
        await waited.wait()
        return text("done")

    scene.server.respond = respond
    async with (await scene.client()).calling("files_write") as stream:
        assert [await stream.line() for _ in range(6)] == [b":\n", b"\n"] * 3
        waited.set()
        assert (await stream.rest()).text == "done"


async def test_a_stream_may_open_with_an_empty_event_and_hold_one_line_of_two_mebibytes(stage):
    scene, large = await stage(LEGACY), "é" * 2**20

    async def respond(call):
        await call.write(b"id: 1\ndata:\n\n: a comment\r\n\r\ndata: not JSON\n\n")
        await call.write(b'data: {"jsonrpc":"2.0","method":"notifications/message",\r\n')
        await call.write(b'data: "params":{"level":"info","data":{"two":\ndata: "lines"}}}\n\n')
        return text(large)

    scene.server.respond = respond
    answer = await (await scene.client(LEGACY)).call("files_read")

    assert answer.messages[0]["params"]["data"] == {"two": "lines"}
    assert (len(answer.messages), answer.text) == (2, large)


@pytest.mark.parametrize("era", ERAS)
async def test_no_replies_cross_when_everyone_uses_the_id_1(stage, era):
    scene = await stage(era, keys=["shared: true"])
    clients = [await scene.client(each, agent) for each in ERAS for agent in (scene.agent, await scene.new_agent())]
    everyone = asyncio.Barrier(40)

    async def respond(call):
        await everyone.wait()
        return text(call.params["arguments"]["n"])

    scene.server.respond = respond
    answers = await asyncio.gather(*(clients[n % 4].call("files_read", {"n": str(n)}) for n in range(40)))

    assert [(answer.messages[-1]["id"], answer.text) for answer in answers] == [(1, str(n)) for n in range(40)]
    assert len({call.id for call in scene.server.calls}) == 40


async def test_a_large_integer_has_the_same_digits_upstream_on_the_approval_page_and_in_the_trail(stage):
    scene, order = await stage(), {"order": 9007199254740995}
    client, visitor = await scene.client(), Visitor(scene.remit)
    asked = await client.call("files_delete", order)
    await visitor.sign_in()
    assert b"9007199254740995" in (await visitor.get(page_of(asked))).body
    await scene.admin.approve(asked)

    assert (await client.call("files_delete", {"order": 9007199254740996})).reason == "approval_required"
    answer = await client.call("files_delete", order)

    assert [call.params["arguments"] for call in scene.server.calls] == [order]
    assert b"9007199254740995" in (await scene.admin.get(f"/decisions/{answer.decision_id}")).body


async def test_a_tools_own_failure_is_passed_on_and_recorded_as_one(stage):
    scene = await stage()

    async def respond(call):
        match call.params["arguments"]["end"]:
            case "protocol error":
                return call.fail(4711, "No.")
            case end:
                return text("said") | {"isError": end == "failure"}

    scene.server.respond = respond
    client = await scene.client()
    answers = [await client.call("files_write", {"end": end}) for end in ("success", "failure", "protocol error")]

    assert (answers[1].result["isError"], answers[2].error) == (True, {"code": 4711, "message": "No."})
    outcomes = [await scene.admin.outcome(answer) for answer in answers]
    assert [(each["state"], each["is_error"]) for each in outcomes] == [("complete", n > 0) for n in range(3)]


async def test_an_upstream_is_offered_no_encoding_that_cannot_be_read(stage):
    scene = await stage()

    async def respond(call):
        body = b'{"jsonrpc":"2.0","id":%d,"result":{"content":[]}}' % call.id
        if "gzip" in call.headers["Accept-Encoding"] or call.params["arguments"]:
            return web.Response(body=gzip.compress(body), headers={"Content-Encoding": "gzip"})
        return web.Response(body=body)

    scene.server.respond = respond
    client, offer = await scene.client(), {"Accept-Encoding": "gzip, br"}

    assert (await client.call("files_read", headers=offer)).result["content"] == []
    assert (await client.call("files_read", {"compress": "anyway"}, offer)).reason == "upstream_failed"
