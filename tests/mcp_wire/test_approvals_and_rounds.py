"""One approval lets one execution through, however many rounds of input its upstream asks for."""

import asyncio

import pytest

from tests.support.clients import eventually
from tests.support.interleaving import together
from tests.support.mcp_wire import ERAS, LEGACY, META, MODERN, YES, input_required, text
from tests.support.visitor import Visitor, page_of

ORDER = {"order": 7}
UPSTREAMS_STATE = "the upstream's own state"
ASKS, INVALID = "approval_required", "round_invalid"


async def in_a_round(stage, era=MODERN):
    """An approved call that waits for input. `scene.ran` gets an entry for each execution."""
    scene = await stage(era)
    scene.ran = []

    async def respond(call):
        if era == LEGACY:
            scene.ran.append((await call.ask())["result"])
        elif call.params.get("requestState") == UPSTREAMS_STATE:
            scene.ran.append(call.params["inputResponses"]["q"])
        else:
            return input_required(UPSTREAMS_STATE)
        return text("done")

    scene.server.respond = respond
    client = await scene.client()
    await scene.admin.approve(await client.call("files_delete", ORDER))
    return scene, client, await client.call("files_delete", ORDER)


async def test_an_approved_call_runs_once_and_only_unchanged(stage):
    scene = await stage()
    for count, era in enumerate(ERAS, start=1):
        client, arguments = await scene.client(era), {"order": 7, "era": era}
        asked = await client.call("files_delete", arguments)
        assert (asked.status, asked.result["isError"], asked.reason) == (200, True, ASKS)
        assert asked.json["approval"]["url"] in asked.text and "structuredContent" not in asked.result
        await scene.admin.approve(asked)
        waited = await client.call("remit_wait_for_approval", {"approval_id": asked.json["approval"]["id"]})
        assert waited.result["structuredContent"]["status"] == "approved"

        assert (await client.call("files_delete", arguments | {"order": 8})).reason == ASKS
        assert (await client.call("files_delete", arguments, novel=True)).reason == ASKS
        assert (await client.call("files_delete", arguments, inputResponses={"q": YES})).reason == ASKS
        assert (await client.call("files_delete", dict(reversed(arguments.items())))).text == "done"
        assert (await client.call("files_delete", arguments)).reason == ASKS
        assert len(scene.server.calls) == count


async def test_a_human_sees_every_param_that_will_be_sent(stage):
    scene = await stage()
    visitor = Visitor(scene.remit)
    await visitor.sign_in()

    asked = await (await scene.client()).call("files_delete", ORDER, novel="first-aside", uri="second-aside")

    page = (await visitor.get(page_of(asked))).body
    assert b"first-aside" in page and b"second-aside" in page


async def test_an_approved_call_carries_no_meta_but_tracing_in_any_round(stage):
    scene, client, asking = await in_a_round(stage)
    meta = {"com.example/force": True, "traceparent": "00-1-2-01"}
    await client.go_on(asking, "files_delete", ORDER, _meta=meta)
    await scene.admin.approve(await client.call("files_delete", ORDER))
    await client.call("files_delete", ORDER, _meta=meta)

    passed = [[key for key in call.params["_meta"] if not key.startswith(META)] for call in scene.server.calls]
    assert passed == [[], ["traceparent"], ["traceparent"]]


@pytest.mark.parametrize("era", ERAS)
async def test_of_fifty_that_race_with_one_request_state_one_goes_on(stage, era):
    scene, client, asking = await in_a_round(stage, era)

    answers = await together(scene.agent, (client.go_on(asking, "files_delete", ORDER) for _ in range(50)))

    assert sorted(answer.reason or answer.text for answer in answers) == ["done", *[INVALID] * 49]
    assert scene.ran == [YES]
    assert (await client.call("files_delete", ORDER)).reason == ASKS


async def test_a_request_state_is_good_only_for_its_credential_tool_and_arguments(stage):
    scene, client, asking = await in_a_round(stage)
    others = [await scene.client(agent=each) for each in (await scene.admin.mint(scene.agent), await scene.new_agent())]

    refused = [
        *[await other.go_on(asking, "files_delete", ORDER) for other in others],
        await client.go_on(asking, "files_write", ORDER),
        await client.go_on(asking, "files_delete", {"order": 8}),
        await client.go_on(asking, "files_delete", ORDER, novel=True),
        await client.call("files_delete", ORDER, requestState=UPSTREAMS_STATE),
        await client.call("files_delete", ORDER, requestState=""),
    ]

    assert [answer.reason for answer in refused] == [INVALID] * 7
    assert (await scene.newest_decision())["reason"] == INVALID
    assert (await client.call("files_delete", ORDER, requestState="remit_approval")).reason == ASKS
    assert len(scene.server.calls) == 1
    done = await client.go_on(asking, "files_delete", ORDER)
    assert done.text == "done"
    shown = [asking.body, done.body, await scene.remit.sql("SELECT trail::text FROM trail")]
    assert "own state" not in str(shown)


@pytest.mark.parametrize("end", ["quarantine", "time"])
async def test_a_round_is_ended_for_good_by(stage, end):
    scene, client, asking = await in_a_round(stage)

    if end == "time":
        await scene.remit.sql("UPDATE rounds SET expires_at = now()")
    else:
        (await scene.admin.post(f"{scene.agent.path}/quarantine", {"note": "Looks odd."})).ok()
        (await scene.admin.present("POST", f"{scene.agent.path}/quarantine/lift")).ok()

    assert (await client.go_on(asking, "files_delete", ORDER)).reason == INVALID
    assert scene.ran == []


async def test_each_round_is_judged_by_the_authority_of_its_moment(stage):
    scene, client, asking = await in_a_round(stage)

    (await scene.admin.put(f"{scene.agent.path}/delegation", {"delegation": ["files:read"]})).ok()

    assert (await client.go_on(asking, "files_delete", ORDER)).reason == "not_delegated"
    assert scene.ran == []


async def test_a_refused_round_spends_nothing_and_only_what_was_asked_can_be_answered(stage):
    scene, client, asking = await in_a_round(stage)
    state, tool = asking.result["requestState"], f"{scene.agent.path}/tools/files_delete"

    for answers in ({}, {"q": YES, "unasked": YES}):
        assert (await client.call("files_delete", ORDER, requestState=state, inputResponses=answers)).reason == INVALID
    (await scene.admin.patch(tool, {"disabled": True})).ok()
    assert (await client.go_on(asking, "files_delete", ORDER)).reason == "tool_disabled"
    (await scene.admin.present("PATCH", tool, {"disabled": False})).ok()

    like_a_param = {"q": {"action": "accept", "content": {"Name": "differs from params.name only in case"}}}
    assert (await client.call("files_delete", ORDER, requestState=state, inputResponses=like_a_param)).text == "done"


async def test_an_upstream_that_never_stops_asking_gets_ten_rounds(stage):
    scene, client, asking = await in_a_round(stage)

    async def ask_again(call):
        return input_required(UPSTREAMS_STATE)

    scene.server.respond = ask_again
    for _ in range(10):
        asking = await client.go_on(asking, "files_delete", ORDER)

    assert (await client.go_on(asking, "files_delete", ORDER)).reason == INVALID
    assert len(scene.server.calls) == 11


async def test_a_stop_while_the_upstream_is_at_work_leaves_no_round_behind(stage):
    scene = await stage(MODERN)

    async def respond(call):
        (await scene.admin.post(f"{scene.agent.path}/quarantine", {"note": "Looks odd."})).ok()
        (await scene.admin.present("POST", f"{scene.agent.path}/quarantine/lift")).ok()
        return input_required(UPSTREAMS_STATE)

    scene.server.respond, client = respond, await scene.client()
    await scene.admin.approve(await client.call("files_delete", ORDER))
    asking = await client.call("files_delete", ORDER)

    assert (await client.go_on(asking, "files_delete", ORDER)).reason == INVALID


async def test_a_call_that_is_cancelled_while_held_for_a_human_spends_nothing(stage):
    scene = await stage()
    client = await scene.client(LEGACY)
    asked = await client.call("files_delete", ORDER)
    held = asyncio.create_task(client.call("files_delete", ORDER, {"Remit-Wait": "30"}))

    async def is_held():
        return (await scene.newest_decision())["id"] != asked.decision_id

    await eventually(is_held)
    await client.cancel()
    await scene.admin.approve(asked)

    assert (await held).reason == ASKS
    assert scene.server.calls == []


async def test_a_legacy_users_answer_goes_on_only_while_the_call_is_allowed(stage):
    scene, heard = await stage(LEGACY), []

    async def respond(call):
        heard.append((await call.ask())["result"])
        return text("done")

    scene.server.respond, client = respond, await scene.client(LEGACY)
    async with client.calling("files_write") as stream:
        question = await stream.next()
        (await scene.admin.put(f"{scene.agent.path}/delegation", {"delegation": []})).ok()
        await client.answer(question)
        await stream.rest()

    assert heard == [{"action": "cancel"}]


async def test_an_agent_cannot_leave_more_than_twenty_calls_waiting_for_input(stage):
    scene = await stage(LEGACY)

    async def respond(call):
        await call.ask()
        return text("done")

    scene.server.respond, client = respond, await scene.client()
    askings = [await client.call("files_read", {"n": n}) for n in range(21)]

    (cancelled,) = await scene.server.awaited("notifications/cancelled")
    assert cancelled.params["requestId"] == scene.server.calls[0].id
    for n, asking in list(enumerate(askings))[1:]:
        assert (await client.go_on(asking, "files_read", {"n": n})).text == "done"
