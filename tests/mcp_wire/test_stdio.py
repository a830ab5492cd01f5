"""Upstreams that are child processes."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clients import eventually
from tests.support.mcp_scene import DECLARED, DELEGATION, FILES, Scene, placed
from tests.support.mcp_wire import ERAS, LEGACY, MODERN, RawClient
from tests.support.processes import Host
from tests.support.stack import Stack

SCRIPT = Path(__file__).parents[1] / "support/mcp_stdio.py"


def catalogue(era, *keys):
    return placed(FILES, f"command: {json.dumps([sys.executable, '-I', '-S', str(SCRIPT), era])}", *keys)


async def scene_of(remit, text):
    scene = Scene(remit, None, text)
    scene.agent = await scene.new_agent()
    return scene


@pytest.fixture
def stage(start_remit):
    async def start(*keys, era=MODERN):
        return await scene_of(await start_remit(catalogue(era, *keys)), catalogue(era, *keys))

    return start


async def process_of(client, **arguments):
    answer = await client.call("files_read", arguments)
    assert answer.reason is None, answer.body
    return answer.result["structuredContent"]


async def pid_of(client):
    return (await process_of(client))["pid"]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state != "" and not state.startswith("Z")


async def ended(*pids):
    async def all_gone():
        return not any(map(is_running, pids))

    await eventually(all_gone)


async def calls_in(folder, count=1):
    async def enough():
        journal = folder / "journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        calls = [message for message in map(json.loads, lines) if message.get("method") == "tools/call"]
        return calls if len(calls) >= count else None

    return await eventually(enough)


@pytest.mark.parametrize("era", ERAS)
async def test_each_agent_has_a_process_of_its_own_with_a_clean_environment(stage, era, monkeypatch, tmp_path):
    monkeypatch.setenv("GATEWAYS_SECRET", "not for a child")
    monkeypatch.setenv("FILES_KEY", "for this child")
    scene = await stage("env: {API_KEY: '${FILES_KEY}'}", era=era)
    one, other = await scene.client(), await scene.client(agent=await scene.new_agent())

    process = await process_of(one, noise="A banner, which is no JSON", order=9007199254740995, lines="a\nb")

    assert (process["order"], process["lines"]) == (9007199254740995, "a\nb")
    assert process["environment"]["API_KEY"] == "for this child"
    # Python sets LC_CTYPE itself.
    assert process["environment"].keys() <= {"API_KEY", "HOME", "LANG", "LC_CTYPE", "PATH", "TMPDIR", "TZ"}
    assert await pid_of(other) != process["pid"] == await pid_of(one)
    assert (await calls_in(tmp_path))[0]["params"]["_meta"]["remit/caller"]["agent"] == scene.agent.key


async def test_a_shared_process_serves_all_and_a_log_that_could_be_anothers_goes_to_nobody(stage, tmp_path):
    scene = await stage("shared: true", era=LEGACY)
    one, other = [await scene.client(LEGACY, agent) for agent in (scene.agent, await scene.new_agent())]
    assert (await one.call("files_read", {"log": "alone"})).messages[0]["params"]["data"] == "alone"
    mine = asyncio.create_task(one.call("files_read", {"wait_for_file": "first", "log": "private"}))
    await calls_in(tmp_path, 2)
    theirs = asyncio.create_task(other.call("files_read", {"wait_for_file": "second"}))
    calls = await calls_in(tmp_path, 3)

    (tmp_path / "first").touch()
    await mine
    (tmp_path / "second").touch()

    assert b"private" not in (await theirs).body
    assert calls[0]["pid"] == calls[2]["pid"]
    assert b"late" not in (await other.call("files_read", {"log": "late"})).body


async def test_a_process_that_crashes_is_replaced_and_its_write_is_not_repeated(stage, tmp_path):
    scene = await stage()
    client = await scene.client()
    first = await pid_of(client)

    crashed = await client.call("files_write", {"crash": True})

    assert (crashed.reason, (await scene.admin.outcome(crashed))["state"]) == ("outcome_unknown", "unknown")
    second = await pid_of(client)
    os.kill(second, signal.SIGKILL)
    await ended(second)
    assert len({first, second, await pid_of(client)}) == 3
    assert [call["params"]["name"] for call in await calls_in(tmp_path)].count("write") == 1


async def test_a_command_that_cannot_start_is_said_to_have_run_nothing(start_remit):
    text = placed(FILES, "command: [./absent]")
    scene = await scene_of(await start_remit(text), text)

    answer = await (await scene.client()).call("files_write")

    assert (answer.reason, (await scene.admin.outcome(answer))["state"]) == ("upstream_unreachable", "not_forwarded")


async def test_an_idle_process_is_ended_with_its_children_and_a_busy_one_is_not(stage, tmp_path):
    scene = await stage("idle_timeout: 1s")
    idle, busy = await scene.client(), await scene.client(agent=await scene.new_agent())
    working = asyncio.create_task(process_of(busy, wait_for_file="go"))
    await calls_in(tmp_path)
    process = await process_of(idle, fork=True)

    await ended(process["pid"], process["child"])

    (tmp_path / "go").touch()
    assert len({process["pid"], (await working)["pid"], await pid_of(idle)}) == 3


async def test_at_max_processes_an_idle_one_makes_room_and_a_busy_one_does_not(stage, tmp_path):
    scene = await stage("max_processes: 1")
    one, other = await scene.client(), await scene.client(agent=await scene.new_agent())
    working = asyncio.create_task(process_of(one, wait_for_file="go"))
    await calls_in(tmp_path)

    assert (await other.call("files_write")).reason == "upstream_unreachable"

    (tmp_path / "go").touch()
    first = (await working)["pid"]
    assert await pid_of(other) != first
    await ended(first)


async def test_a_process_outlasts_a_reload_unless_its_settings_change(stage):
    scene = await stage()
    client = await scene.client()
    first = await pid_of(client)

    await scene.remit.reload(scene.catalogue)
    assert await pid_of(client) == first

    await scene.remit.reload(catalogue(MODERN, "env: {API_KEY: new}"))
    assert (await process_of(client))["environment"]["API_KEY"] == "new"


async def test_no_process_is_left_after_shutdown(tmp_path, database_url):
    async with Stack.started(tmp_path, database_url, catalogue(LEGACY), "") as remit:
        scene = await scene_of(remit, "")
        process = await process_of(await scene.client(), fork=True)
        assert is_running(process["pid"]) and is_running(process["child"])

    assert not is_running(process["pid"])
    await ended(process["child"])


async def test_a_workers_child_inherits_none_of_its_listeners(tmp_path, database_url):
    async with Host.opened(tmp_path) as host:
        host.write(catalogue(MODERN), database_url)
        token = await host.found()
        agent = await (await host.serve("--workers", "2")).person(token).agent(DECLARED, DELEGATION)

        child = await pid_of(await RawClient.connected(agent, MODERN))

        held = {entry.name: str(entry.readlink()) for entry in Path(f"/proc/{child}/fd").iterdir()}
        assert {name for name, target in held.items() if target.startswith("socket:")} == {"0", "1"}
