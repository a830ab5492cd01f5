"""What ordinary calls lose while the gateway is busy with something else."""

import re
import selectors
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice

from benchmarks.mcp_upstream import TOOL
from benchmarks.results import Row
from benchmarks.wide.stage import staged
from benchmarks.wide.turns import ALONE, GET, MCP_CALL, compare, latency, rate, turn

HELD = 2000
MUST_KEEP, MOST_SLOWED = 0.8, 2
POOLED_CONNECTIONS = 32  # the worker's two pools and the supervisor's, when all are full
_SETTLE_SECONDS = 0.5  # the gateway looks at a call only once it has lasted a little, and notices a hang-up as late
_PATIENCE_SECONDS = 60
_AT_ONCE = 500  # within the listener's backlog
# A head, then only the upstream's events or the gateway's keep-alives.
_STILL_STREAMING = re.compile(rb"HTTP/1.1 200 .*?\r\n\r\n(\w+\r\n(data: still here|:)\n\n\r\n)+", re.DOTALL)

_STREAM = replace(GET, path="/files/stream")
_STALLED = replace(GET, path="/files/after/600000")
_NEEDS_APPROVAL = replace(GET, method="DELETE", path="/crm/contacts/{id}", headers={"Remit-Wait": "600"})
_QUIET = replace(ALONE, path="/quiet/contacts/7")


def open_streams(options):
    with staged() as stage:
        stage.add_files()
        return _beside_held(options, stage, "open-streams", "open streams", _STREAM, answered=True)


def open_mcp_calls(options):
    with staged() as stage:
        stage.add("modern", {TOOL: {"effect": "read"}}, mcp=stage.run("benchmarks.wide.mcp_upstreams"))
        return _beside_held(options, stage, "open-mcp-calls", "open MCP calls", MCP_CALL)


def waiting_approvals(options):
    with staged() as stage:
        return _beside_held(options, stage, "waiting-approvals", "waiting approvals", _NEEDS_APPROVAL)


def stalled_upstream(options):
    with staged() as stage:
        stage.add_files()
        quiet = _quiet_neighbour(options, stage, stage.add_crm())
        title = f"Another organization's median while {HELD:,} calls stall"
        stalled = quiet(strain=partial(_holding, stage, _STALLED))
        return [compare(options, "stalled-upstream", title, "ms", quiet(), stalled, must=MOST_SLOWED)]


def flood(options):
    """The second row shows how much of the first is the machine's: there the flood only takes its cores."""

    @contextmanager
    def flooding(url):
        with ThreadPoolExecutor(1) as aside:
            flooded = aside.submit(turn, stage, GET, options.wide_seconds + 1, url=url)
            time.sleep(_SETTLE_SECONDS)
            yield
            flooded.result()

    with staged() as stage:
        upstream = stage.add_crm()
        quiet = _quiet_neighbour(options, stage, upstream)
        bare = stage.run("benchmarks.bare", upstream)
        here, elsewhere = (quiet(strain=partial(flooding, url)) for url in (stage.remit_url, bare))
        title = f"Another organization's median in a flood on {GET.connections} connections"
        return [
            compare(options, "flood", title, "ms", quiet(), here, must=MOST_SLOWED),
            compare(options, "flood-elsewhere", "The same, with the flood at the bare proxy", "ms", quiet(), elsewhere),
        ]


def _quiet_neighbour(options, stage, upstream):
    stage.add_crm("quiet", "quiet", upstream)
    stage.start(options.agents, quiet=10)
    return partial(latency, options, stage, _QUIET, credentials=stage.listing("quiet", stage.credentials["quiet"]))


def _beside_held(options, stage, name, what, work, answered=False):
    @contextmanager
    def holding():
        with _holding(stage, work, answered):
            yield
            connections.append(stage.ask("SELECT count(*) FROM pg_stat_activity WHERE usename <> current_user"))

    stage.add_crm()
    stage.start(options.agents)
    connections, sides = [], (rate(options, stage), rate(options, stage, strain=holding))
    title = f"Calls with {HELD:,} {what}, beside none"
    calls = compare(options, name, title, "/s", *sides, must=MUST_KEEP)
    title, target = "Database connections meanwhile", {"must": POOLED_CONNECTIONS, "higher_is_better": False}
    return [calls, Row(f"{name}-connections", title, None, max(connections), "connections", [], **target)]


@contextmanager
def _holding(stage, work, answered=False):
    """Calls that are all decided before this begins, and all still open when it ends."""
    with ExitStack() as stack:
        readable = stack.enter_context(selectors.DefaultSelector())
        since = stage.ask("SELECT new_id()")
        decided = f"""
            SELECT count(*) FROM trail WHERE organization_id = (SELECT id FROM organizations WHERE name = 'default')
            AND id > '{since}' AND verdict IN ('allow', 'step_up')
        """
        for count, credential in enumerate(islice(cycle(stage.credentials["default"]), HELD), 1):
            held = stack.enter_context(socket.create_connection(("127.0.0.1", stage.port), _PATIENCE_SECONDS))
            held.sendall(_request(work, credential, count))
            readable.register(held, selectors.EVENT_READ)
            if count % _AT_ONCE == 0 or count == HELD:
                _until(lambda wanted=count: stage.ask(decided) >= wanted)
        if answered:
            _until(lambda: len(readable.select(0)) == HELD)
        time.sleep(_SETTLE_SECONDS)
        yield
        for key, _ in readable.select(0):
            said = key.fileobj.recv(2**16)
            if not _STILL_STREAMING.fullmatch(said):
                raise SystemExit(f"A held call to {work.path} has ended: {said[:500]}")
        if any(not key.fileobj.recv(1) for key, _ in readable.select(0)):
            raise SystemExit(f"A held call to {work.path} was cut.")
    time.sleep(_SETTLE_SECONDS)


def _request(work, credential, number):
    path, body = (text.replace("{id}", str(number)) for text in (work.path, work.body))
    headers = {"Host": "127.0.0.1", "Authorization": f"Bearer {credential}", **work.headers}
    if body:
        headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{work.method} {path} HTTP/1.1\r\n{head}\r\n{body}".encode()


def _until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The calls to be held did not all get through the gate.")
        time.sleep(0.05)
