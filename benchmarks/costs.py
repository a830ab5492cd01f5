"""What a call costs in CPU, and how many decisions one PostgreSQL takes: the figures for sizing."""

import asyncio
import os
import time
from datetime import UTC, datetime
from itertools import cycle

import msgspec
import uvloop

from benchmarks import long_trail, processes, wrk
from benchmarks.results import Row
from benchmarks.work import BY_NAME
from gateway.core import tokens
from gateway.core.model import DecisionRecord, Outcome, OutcomeState
from gateway.core.reasons import Verdict
from gateway.gate.batch import Batch
from gateway.gate.batching import MAX_BATCH
from gateway.gate.repeats import Draft
from gateway.gate.ticket import Ticket
from gateway.store import gate as store
from gateway.store import migrate
from gateway.store.database import open_database

_GET = BY_NAME["get"]
_WRITERS = min(2 * os.cpu_count(), 64)  # so that each core has work while another write waits for the disk
_OUTCOME = Outcome(OutcomeState.COMPLETE, 200, 0.001)
_A_REAL_DECISION = """
    SELECT detail FROM trail WHERE organization_id = (SELECT id FROM organizations)
    AND tool = 'crm_get_contact' AND verdict = 'allow' LIMIT 1
"""


def cpu(options, running, _names):
    """Each turn is charged until its records are sealed, since that work follows the replies."""
    parts = {
        "bare": lambda: [running.bare_pids["crm"]],
        "worker": running.workers,
        "supervisor": lambda: [running.supervisor],
        "postgres": lambda: processes.family(running.postgres),
    }

    def microseconds_a_call(turn):
        before = {part: processes.cpu_seconds(pids()) for part, pids in parts.items()}
        replies = turn()["replies"]
        running.catch_up()
        return {part: 1e6 * (processes.cpu_seconds(pids()) - before[part]) / replies for part, pids in parts.items()}

    running.warm_up(_GET)
    running.catch_up()
    bare, remit = [], []
    for _ in range(options.rounds):
        bare.append(microseconds_a_call(lambda: wrk.drive(running.bare_urls["crm"], _GET, running.genuine, 1)))
        remit.append(microseconds_a_call(lambda: running.turn(_GET, options.seconds)))
    rounds = [(theirs["bare"], ours["worker"]) for theirs, ours in zip(bare, remit, strict=True)]
    yield Row.of("cpu-worker", "CPU for each GET in the worker, beside bare", "µs", rounds, higher_is_better=False)
    for part, words in (("supervisor", "the supervisor"), ("postgres", "PostgreSQL")):
        yield Row.alone(f"cpu-{part}", f"CPU for each GET in {words}", "µs", [each[part] for each in remit])


def database(options, running, _names):
    """Stops the gateway, so that PostgreSQL has the machine but for the process that feeds it."""
    running.turn(_GET, 1)
    running.stop_gateway()
    rates, costs = zip(*uvloop.run(_write_in_rounds(options, running)), strict=True)
    title = f"Decisions and their outcomes into one PostgreSQL, {_WRITERS} writers, up to {MAX_BATCH} a batch"
    yield Row.alone("database", title, "/s", rates)
    yield Row.alone("database-cpu", "CPU in PostgreSQL for each of those", "µs", costs)


async def _write_in_rounds(options, running):
    owner = await long_trail.as_owner(running)
    call = msgspec.json.decode(await owner.fetchval(_A_REAL_DECISION), type=DecisionRecord).call
    await owner.close()
    login = (await migrate.prepare(running.database_url)).service
    async with open_database(login, size=_WRITERS, share=_WRITERS) as pool:
        callers = await store.find_callers(pool, list(map(tokens.parse, running.genuine.read_text().split())))
        tickets = [Ticket(caller, call, lambda: True) for caller in callers.values()]
        organization = tickets[0].caller.organization_id
        chunks = [tickets[first : first + MAX_BATCH] for first in range(0, len(tickets), MAX_BATCH)]
        batches, rounds = cycle([await _decided(pool, organization, chunk) for chunk in chunks]), []
        for seconds in [1, *[options.seconds] * options.rounds]:
            used, start = processes.cpu_seconds(processes.family(running.postgres)), time.monotonic()
            writers = (_write_until(pool, organization, batches, start + seconds) for _ in range(_WRITERS))
            written = sum(await asyncio.gather(*writers))
            elapsed = time.monotonic() - start
            used = processes.cpu_seconds(processes.family(running.postgres)) - used
            await asyncio.to_thread(running.audit.expect, Verdict.ALLOW, written, in_flight=0)
            rounds.append((written / elapsed, 1e6 * used / written))
    return rounds[1:]


async def _decided(pool, organization, tickets):
    async with pool.connection(organization) as connection:
        readings = await store.read(connection, organization, [ticket.facts_query() for ticket in tickets])
    batch = Batch({}, Draft({}))
    for ticket, reading in zip(tickets, readings, strict=True):
        batch.rule(ticket, reading)
    return batch


async def _write_until(pool, organization, batches, deadline):
    """The same decisions again under new ids. Their premises are checked each time, as for any batch."""
    written = 0
    while time.monotonic() < deadline:
        batch, now = next(batches), datetime.now(UTC)
        ids = store.decision_ids(now)
        decisions = [entry._replace(id=next(ids), at=now) for entry in batch.entries]
        outcomes = [store.outcome_entry(entry.id, entry.agent_id, now, _OUTCOME) for entry in decisions]
        async with pool.connection(organization) as connection:
            await store.write(connection, organization, batch.premises, decisions, late=outcomes)
        written += len(decisions)
    return written
