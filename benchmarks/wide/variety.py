"""Other kinds of upstream, of work and of database. None has a target."""

import json
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote

from benchmarks.mcp_upstream import TOOL
from benchmarks.results import Row
from benchmarks.rig import PASSWORD
from benchmarks.wide.stage import MOST_DECLARED, staged
from benchmarks.wide.turns import GET, MCP_CALL, caller, compare, latency, milliseconds, rate

SLOW_MILLISECONDS, SLOW_CONNECTIONS = 100, 512
DISTANCE_MILLISECONDS = 2
_APPROVALS_A_ROUND = 5
_SOCKET = ".s.PGSQL.5432"

_LISTING = json.loads(MCP_CALL.body) | {"method": "tools/list"}
_LISTING["params"] = {"_meta": _LISTING["params"]["_meta"]}
TOOL_LIST = replace(
    MCP_CALL,
    path="/mcp",
    headers={name: value for name, value in MCP_CALL.headers.items() if name != "Mcp-Name"}
    | {"Mcp-Method": "tools/list"},
    body=json.dumps(_LISTING),
    expected="crm_get_contact",
)


def tls_upstream(options):
    with staged() as stage:
        certificate = stage.folder / "upstream.pem"
        url = stage.run("benchmarks.wide.tls_upstream", certificate).replace("http:", "https:")
        with patch.dict(os.environ, SSL_CERT_FILE=str(certificate)):
            bare = stage.run("benchmarks.bare", url)
        stage.add_crm(url=url, tls={"ca": str(certificate)})
        stage.start(options.agents)
        sides = rate(options, stage, url=bare), rate(options, stage)
        return [compare(options, "tls-upstream", "GET, from an upstream with TLS", "/s", *sides)]


def slow_upstream(options):
    work = replace(GET, path=f"/files/after/{SLOW_MILLISECONDS}", connections=SLOW_CONNECTIONS)
    title = f"An upstream that takes {SLOW_MILLISECONDS} ms, {SLOW_CONNECTIONS} connections"
    with staged() as stage:
        bare = stage.run("benchmarks.bare", stage.add_files())
        stage.start(options.agents)
        sides = rate(options, stage, work, url=bare), rate(options, stage, work)
        return [compare(options, "slow-upstream", title, "/s", *sides)]


def stdio(options):
    with staged() as stage:
        tools = {TOOL: {"effect": "read"}}
        stage.add("modern", tools, mcp=stage.run("benchmarks.mcp_upstream", "modern"))
        command = [sys.executable, "-m", "benchmarks.wide.mcp_upstreams"]
        stage.add("stdio", tools, command=command, env={"PYTHONPATH": str(Path(__file__).parents[2])}, shared=True)
        stage.start(options.agents)
        work = replace(MCP_CALL, path="/mcp/stdio")
        with caller(stage.remit_url, stage.credentials["default"][0]) as call:  # starts the process
            call(work.method, work.path, work.body, headers={"Content-Type": "application/json", **work.headers}).read()
        sides = rate(options, stage, MCP_CALL), rate(options, stage, work)
        return [compare(options, "stdio", "MCP to one shared process, beside MCP over HTTP", "/s", *sides)]


def tool_lists(options):
    with staged() as stage:
        stage.add("modern", {TOOL: {"effect": "read"}}, mcp=stage.run("benchmarks.mcp_upstream", "modern"))
        stage.add_crm(size=max(options.tools, MOST_DECLARED), declared=MOST_DECLARED - 1)
        stage.start(options.agents)
        sides = rate(options, stage, MCP_CALL), rate(options, stage, TOOL_LIST)
        return [compare(options, "tool-lists", f"tools/list of {MOST_DECLARED}, beside tools/call", "/s", *sides)]


def approvals(options):
    """Each step beside a plain allowed call, from the same client."""

    def one_approval():
        path = f"/crm/contacts/{next(contacts)}"
        plain = milliseconds(lambda: agent("GET", path).read())
        asked = []
        asking = milliseconds(lambda: asked.append(json.load(agent("DELETE", path, status=428))))
        held = aside.submit(lambda: agent("DELETE", path, headers={"Remit-Wait": "30"}).read())
        time.sleep(0.05)
        approve = partial(human, "POST", f"/api/v1/approvals/{asked[0]['approval']['id']}/approve")
        approving = milliseconds(lambda: approve(presence, headers={"Content-Type": "application/json"}).read())
        return plain, asking, approving, milliseconds(held.result)

    def one_round():
        times = zip(*(one_approval() for _ in range(_APPROVALS_A_ROUND)), strict=True)
        return list(map(statistics.median, times))

    steps = {
        "approval-asked": "Asking for an approval, beside an allowed call",
        "approval-given": "Approving, with a password",
        "approval-released": "From then to the held call's reply",
    }
    contacts, presence = count(), json.dumps({"presence": {"password": PASSWORD}})
    with staged() as stage:
        stage.add_crm()
        stage.start(1)
        with (
            caller(stage.remit_url, stage.credentials["default"][0]) as agent,
            caller(stage.admin_url, stage.tokens["default"]) as human,
            ThreadPoolExecutor(1) as aside,
        ):
            plain, *others = zip(*[one_round() for _ in range(1 + options.rounds)][1:], strict=True)
    return [
        Row.of(name, title, "ms", list(zip(plain, times, strict=True)), higher_is_better=False)
        for (name, title), times in zip(steps.items(), others, strict=True)
    ]


def distant_database(options):
    """Both gateways go through a forwarder, so that its own cost is on both sides."""
    title = f"A database {DISTANCE_MILLISECONDS} ms away, beside one at hand"
    with (
        staged() as near,
        staged() as far,
        _serving_from(near, 0, options.agents),
        _serving_from(far, DISTANCE_MILLISECONDS, options.agents),
    ):
        rates, times = ([kind(options, stage) for stage in (near, far)] for kind in (rate, latency))
        return [
            compare(options, "distant-database", title, "/s", *rates),
            compare(options, "distant-database-alone", "The same, on 1 connection", "ms", *times),
        ]


@contextmanager
def _serving_from(stage, distance, agents):
    stage.add_crm()
    stage.prepare(agents)
    sockets = stage.folder / _SOCKET, stage.folder / ".remit/postgres" / _SOCKET
    command = [sys.executable, "-m", "benchmarks.wide.distance", *sockets, str(distance)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stage.log) as forwarder:
        try:
            forwarder.stdout.readline()
            stage.write_file(database_url=f"{stage.database_url.partition('?')[0]}?host={quote(str(stage.folder))}")
            with stage.serving():
                yield
        finally:
            forwarder.terminate()
