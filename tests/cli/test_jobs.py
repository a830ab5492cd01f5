"""`remit run` and `remit token`, as real processes."""

import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from tests.support.clients import Client, eventually
from tests.support.processes import REMIT, until

JOB = """
import json, os, signal, sys
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("parent", os.getppid())
print(json.dumps({name: value for name, value in os.environ.items() if name.startswith("REMIT_")}), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print(signal.Signals(number).name, flush=True)
sys.exit(42)
"""


@pytest.fixture
def start_job(shell, agent):
    """The process, the job's environment, and a client that holds the job's credential."""

    async def start(*options):
        # In a session of its own, so that the keyboard of whoever runs the tests is not its terminal.
        shell.command = ("setsid", *REMIT)
        process = shell.start(
            "run", "--agent", agent.key, "--purpose", "Job", *options, "--", sys.executable, "-c", JOB
        )
        environment = json.loads((await process.printed(r"\{.*\}\n"))[0])
        return (
            process,
            environment,
            Client(shell.http, environment["REMIT_GATEWAY_URL"], environment["REMIT_AGENT_TOKEN"]),
        )

    return start


async def sessions_of(remit, agent):
    return [one for one in (await remit.admin.get(f"{agent.path}/sessions")).ok()["items"] if one["purpose"] == "Job"]


async def test_a_job_gets_a_credential_and_signals_but_no_secret_of_its_launcher(start_job, shell, launcher_key):
    shell.environment["REMIT_LAUNCHER_KEY"] = launcher_key
    process, environment, job = await start_job()
    assert set(environment) == {"REMIT_URL", "REMIT_GATEWAY_URL", "REMIT_AGENT_TOKEN"}
    (await job.get("/crm/contacts")).ok()
    assert (await job.patch("/crm/contacts/7", {})).refusal == (403, "writes_off")

    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
        process.signal(number)
        await process.printed(number.name)
    assert (await process.stop(), process.err) == (42, "")
    assert (await job.get("/crm/contacts")).refusal == (401, "credential_revoked")


async def test_the_credential_is_revoked_even_in_quarantine(start_job, shell, launcher_key, remit, agent):
    del shell.environment["REMIT_TOKEN"]
    shell.environment["REMIT_LAUNCHER_KEY"] = launcher_key
    process, _, job = await start_job()
    assert (await job.get("/crm/export")).refusal == (403, "tool_undeclared")
    assert (await process.stop(), process.err) == (42, "")
    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()
    assert (await job.get("/crm/contacts")).refusal == (401, "credential_revoked")


async def test_the_session_is_renewed_until_a_human_ends_it(start_job, remit, agent):
    process, _, job = await start_job("--writes", "--session-ttl", "3s")

    async def renewed():
        return (await sessions_of(remit, agent))[:-1]

    newest, *_ = await eventually(renewed)
    (await remit.admin.delete(f"{agent.path}/sessions/{newest['id']}")).ok()
    threads = Path("/proc", (await process.printed(r"parent (\d+)"))[1], "task")
    await until(lambda: len(list(threads.iterdir())) == 1)  # the one that renews has left
    assert (await sessions_of(remit, agent))[0]["id"] == newest["id"]
    assert (await job.patch("/crm/contacts/7", {})).refusal == (403, "session_ended")


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        (["sh", "-c", "kill -KILL $$"], 137, ""),
        (["no-such-command"], 127, "Cannot run no-such-command: No such file or directory.\n"),
        (["./"], 126, "Cannot run ./: Permission denied.\n"),
    ],
)
async def test_it_exits_as_a_shell_would_and_still_revokes(shell, remit, agent, command, status, said):
    process = await shell.run("run", "--agent", agent.key, "--purpose", "Job", "--", *command)
    assert (process.status, process.err) == (status, said)
    minted, earlier = (await remit.admin.get(f"{agent.path}/credentials")).ok()["items"]
    assert (bool(minted["revoked_at"]), earlier["revoked_at"]) == (True, None)


async def test_a_launcher_key_prints_credentials_no_wider_than_itself(cli, remit, agent, launcher_key, monkeypatch):
    monkeypatch.delenv("REMIT_TOKEN")
    monkeypatch.setenv("REMIT_LAUNCHER_KEY", launcher_key)
    monkeypatch.setenv("REMIT_AGENT", agent.key)
    (await Client(remit.http, remit.agents_url, (await cli("token")).stdout.strip()).get("/crm/contacts")).ok()
    headers = json.loads((await cli("token --format headers")).stdout)
    (await remit.stranger.get("/crm/contacts", headers=headers)).ok()
    await cli("token --writes", status=4)
    await cli("agent list", status=3)


async def test_git_takes_its_password_from_remit_token(shell, remit, agent, launcher_key):
    del shell.environment["REMIT_TOKEN"]
    shell.environment |= {
        "REMIT_LAUNCHER_KEY": launcher_key,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    helper = f"!{shlex.quote(str(REMIT[0]))} token --agent {agent.key} --format git"
    shell.command = ("git", "-c", f"credential.{remit.agents_url}.helper={helper}", "credential")
    filled = (await shell.run("fill", stdin=f"url={remit.agents_url}/crm/repo.git\n")).ok()
    (await Client(remit.http, remit.agents_url, re.search("password=(.+)", filled)[1]).get("/crm/contacts")).ok()

    (await shell.run("approve", stdin=filled)).ok()
    assert len((await remit.admin.get(f"{agent.path}/credentials")).ok()["items"]) == 2
