"""One approval lets one execution through, however many rounds of input its upstream asks for."""

import pytest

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
