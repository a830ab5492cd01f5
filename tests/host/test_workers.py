"""`remit serve --workers`: real processes on shared ports."""

import asyncio
import os
import signal
import socket
from contextlib import contextmanager

import pytest
from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from tests.support.clients import eventually
from tests.support.processes import PATIENCE, is_running, postgres_pid, until
from tests.support.stack import UPSTREAM_SECRET

ONCE = {"Connection": "close"}  # each new connection is dealt to a worker afresh
ENOUGH = 30  # connections, for both workers to get one in all but two runs of a billion


@pytest.fixture
def scratch(host):
    """The command's folder for temporary files."""
    (folder := host.folder / "tmp").mkdir()
    host.environment["TMPDIR"] = str(folder)
    return folder


@pytest.fixture
async def token(host, scratch, crm, database_url):
    host.write(crm, database_url)
    return await host.found()


@pytest.fixture
async def serving(host, token):
    return await host.serve("--workers", "2")


def workers(serving):
    """The latest process in each slot."""
    latest = {line["slot"]: line["pid"] for line in serving.process.events("worker_started")}
    return [latest[slot] for slot in sorted(latest)]


async def replace(serving, slot):
    os.kill(dead := workers(serving)[slot], signal.SIGKILL)
    await until(lambda: workers(serving)[slot] != dead)


async def call_every_worker(agent):
    for _ in range(ENOUGH):
        (await agent.get("/crm/contacts/7", headers=ONCE)).ok()


async def scraped(serving, name):
    """The value of each series of that name."""
    text = (await serving.monitoring.get("/metrics", headers={"Accept-Encoding": "identity"})).body.decode()
    return [one.value for family in text_string_to_metric_families(text) for one in family.samples if one.name == name]


async def readiness_becomes(serving, status):
    async def look():
        return (await serving.monitoring.get("/readyz")).status == status

    await eventually(look, PATIENCE)


def is_refused(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) != 0


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


async def test_a_scrape_gives_totals_that_outlive_the_workers_who_counted_them(serving, token, scratch):
    agent = await serving.person(token).agent()
    await call_every_worker(agent)
    await agent.delete("/crm/contacts/7")
    files = sorted(scratch.rglob("*"))

    async def counts():
        names = ("remit_decisions_total", "remit_gate_seconds_count", "remit_upstream_seconds_count")
        return [sorted(await scraped(serving, name)) for name in names]

    assert await counts() == [[1, ENOUGH], [ENOUGH + 1], [ENOUGH]]
    await asyncio.gather(replace(serving, 0), replace(serving, 1))
    assert await counts() == [[1, ENOUGH], [ENOUGH + 1], [ENOUGH]]
    await call_every_worker(agent)
    assert await counts() == [[1, 2 * ENOUGH], [2 * ENOUGH + 1], [2 * ENOUGH]]

    buckets = await scraped(serving, "remit_gate_seconds_bucket")
    assert buckets == sorted(buckets)
    assert buckets[-1] == 2 * ENOUGH + 1
    assert await scraped(serving, "remit_approvals_pending") == [1]
    assert sorted(scratch.rglob("*")) == files
    assert len(serving.process.events("listening")) == 1
    assert await serving.process.stop() == 0
    assert not list(scratch.iterdir())


async def test_a_frozen_worker_holds_up_only_its_share_and_fails_readiness_but_no_scrape(serving, token):
    agent = await serving.person(token).agent()
    assert (await serving.monitoring.get("/readyz")).status == 200

    with frozen(workers(serving)[0]):
        calls = [asyncio.create_task(agent.get("/crm/contacts/7", headers=ONCE)) for _ in range(ENOUGH)]
        await readiness_becomes(serving, 503)
        await until(lambda: any(call.done() for call in calls))
        assert not all(call.done() for call in calls)
        assert 0 < sum(await scraped(serving, "remit_decisions_total")) < ENOUGH

    assert {reply.status for reply in await asyncio.gather(*calls)} == {200}
    await readiness_becomes(serving, 200)


async def test_every_worker_serves_the_last_catalogue_loaded_whatever_the_file_holds_now(
    host, serving, token, crm, database_url, upstream
):
    agent = await serving.person(token).agent()

    async def where_calls_go():
        await call_every_worker(agent)
        return {seen.target for seen in upstream.seen[-ENOUGH:]}

    host.write(crm.replace("/v1", "/v2"), database_url)
    serving.process.signal(signal.SIGHUP)
    await serving.process.logged("catalogue_loaded")
    assert await where_calls_go() == {"/v2/contacts/7"}

    host.write(crm.replace("/v1", "/never-loaded"), database_url)
    await replace(serving, 0)
    host.write(crm.replace("effect: write", "effect: wrote"), database_url)
    serving.process.signal(signal.SIGHUP)
    await serving.process.logged("catalogue_kept")
    await replace(serving, 1)

    assert await where_calls_go() == {"/v2/contacts/7"}
    assert await scraped(serving, "remit_catalogue_reload_failures_total") == [1]
    assert not any(secret in serving.process.err for secret in (token, agent.token, UPSTREAM_SECRET))


async def test_sigterm_lets_the_calls_of_every_worker_finish(serving, token, upstream):
    agent = await serving.person(token).agent()
    may_answer = asyncio.Event()

    async def slowly(request):
        await may_answer.wait()
        return web.json_response({})

    upstream.respond = slowly
    calls = [asyncio.create_task(agent.get("/crm/contacts/7", headers=ONCE)) for _ in range(ENOUGH)]
    await until(lambda: len(upstream.seen) == ENOUGH)

    serving.process.signal(signal.SIGTERM)
    await readiness_becomes(serving, 503)
    await until(lambda: is_refused(serving.agents_url))
    may_answer.set()

    assert {reply.status for reply in await asyncio.gather(*calls)} == {200}
    assert (await serving.process.ended()).ok() == ""
    assert not any(map(is_running, workers(serving)))
    assert not serving.process.events("worker_ended")


async def test_workers_end_with_a_killed_supervisor_and_the_next_one_clears_its_files(host, serving, scratch):
    (abandoned,) = scratch.iterdir()
    serving.process.signal(signal.SIGKILL)
    await until(lambda: not any(map(is_running, workers(serving))))
    assert is_refused(serving.agents_url)

    await host.serve("--workers", "2")
    assert not abandoned.exists()


async def test_another_gateway_cannot_join_the_ports_and_leaves_the_metrics_alone(host, serving, scratch):
    file, address = host.folder / "remit.yaml", serving.agents_url.removeprefix("http://")
    files = sorted(scratch.rglob("*"))
    await host.serve("--workers", "2")
    assert all(path.exists() for path in files)
    file.write_text(file.read_text().replace("agents: '127.0.0.1:0'", f"agents: '{address}'"))

    for count in ("1", "2"):
        complaint = (await host.run("serve", "--workers", count)).complaint()
        assert complaint == f"Cannot listen on {address} (Address already in use). Set listen.agents in the file.\n"


async def test_a_worker_that_cannot_start_ends_the_command_at_first_and_is_tried_ever_slower_later(host, token):
    (hooks := host.folder / "hooks").mkdir()
    (broken := hooks / "broken").touch()
    (hooks / "sitecustomize.py").write_text(
        f"import os, sys\nif 'gateway.workers' in sys.orig_argv and os.path.exists({str(broken)!r}): os._exit(7)\n"
    )
    host.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(hooks), os.environ.get("PYTHONPATH")]))
    assert "A worker could not start." in (await host.run("serve", "--workers", "2")).complaint()

    broken.unlink()
    serving = await host.serve("--workers", "2")
    broken.touch()
    os.kill(workers(serving)[0], signal.SIGKILL)
    await until(lambda: len(serving.process.events("worker_ended")) >= 3)
    assert (await serving.monitoring.get("/readyz")).status == 503
    broken.unlink()

    endings = [(line["status"], line["pause"]) for line in serving.process.events("worker_ended")]
    assert endings[:3] == [(-signal.SIGKILL, 0), (7, 1), (7, 2)]
    await readiness_becomes(serving, 200)


async def test_a_worker_that_did_start_is_replaced_at_once_however_often_it_dies(serving):
    for _ in range(2):
        await replace(serving, 0)

    assert [line["pause"] for line in serving.process.events("worker_ended")] == [0, 0]


async def test_workers_share_the_embedded_database_which_the_supervisor_revives_and_stops(host, crm):
    host.write(crm)
    token = await host.found()
    serving = await host.serve("--workers", "2")
    agent = await serving.person(token).agent()
    await call_every_worker(agent)

    os.kill(first := postgres_pid(host.state_dir), signal.SIGINT)
    await until(lambda: postgres_pid(host.state_dir) not in (first, None))
    await readiness_becomes(serving, 200)
    await call_every_worker(agent)

    assert await serving.process.stop() == 0
    assert postgres_pid(host.state_dir) is None
