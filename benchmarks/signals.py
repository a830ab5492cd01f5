"""The processor time that signals take for a minute of 4,000 calls a second, from 1,000 agents with a week's history.

The records are copies of a real one. Each call is to a new resource, so every agent comes to raise two signals.
"""

import asyncio
import time

import aiohttp
import asyncpg

from benchmarks import rig
from gateway import app
from gateway.catalogue.expectations import Expectations
from gateway.jobs.signals.reader import Reader
from gateway.store import migrate

AGENTS, RATE, SECONDS = 1000, 4000, 60
HISTORY = """
    INSERT INTO activity SELECT organization_id, id, bucket, 2400 FROM workloads,
    date_bin('10 minutes', now(), 'epoch') present,
    generate_series(present - interval '7 days', present - interval '20 minutes', '10 minutes') bucket
    ORDER BY bucket
"""
CALLS = """
    WITH real AS MATERIALIZED (SELECT organization_id, tool, detail::text FROM trail WHERE verdict = 'allow' LIMIT 1)
    INSERT INTO trail (organization_id, id, at, agent_id, kind, tool, verdict, detail)
    SELECT organization_id, new_id(at), at, ($1::uuid[])[1 + n % cardinality($1)], kind, tool, verdict,
           CASE WHEN verdict IS NULL THEN '{}' ELSE replace(detail, '/contacts/7', '/contacts/' || n) END::json
    FROM real, generate_series(1, $2::integer * $3::integer) n,
         LATERAL (SELECT now() + n * interval '1 second' / $2 AS at) moment,
         (VALUES ('decision', 'allow'), ('outcome', NULL)) AS pair (kind, verdict)
    ORDER BY n
"""


async def measure(running):
    headers = {"Authorization": f"Bearer {running.genuine.read_text().split()[0]}"}
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await http.get(f"{running.remit_url}/crm/contacts/7", headers=headers)
    owner = await asyncpg.connect(running.database_url, server_settings={"search_path": "remit"})
    async with app.pool_for_humans((await migrate.prepare(running.database_url)).service) as database:
        while not (organization := await owner.fetchval("SELECT organization_id FROM activity")):
            await asyncio.sleep(0.1)
        reader = Reader(database, organization)
        await owner.execute("UPDATE signal_cursors SET holder = $1, held_until = 'infinity'", reader.holder)
        await owner.execute(HISTORY)
        await owner.execute(CALLS, await owner.fetchval("SELECT array_agg(id) FROM workloads"), RATE, SECONDS)

        steps, is_behind = [], True
        while is_behind:
            wall, processor = time.perf_counter(), time.process_time()
            is_behind = await reader.step(Expectations())
            steps.append((time.perf_counter() - wall, time.process_time() - processor))
    calls, signals = await owner.fetchrow(
        "SELECT sum(calls), (SELECT count(*) FROM signals) FROM activity WHERE bucket > now() - interval '20 minutes'"
    )
    await owner.close()
    if calls <= RATE * SECONDS:
        raise SystemExit("A chunk outlasted the lease, and the gateway took over.")
    wall, processor = map(sum, zip(*steps, strict=True))
    print(f"{calls:,} calls counted, {signals:,} signals")
    print(f"In the gateway: {1e6 * processor / calls:.1f} µs a call, {processor / SECONDS:.1%} of a core")
    print(f"With waiting for PostgreSQL: {wall:.1f} s in all, and {max(steps)[0]:.2f} s for the slowest chunk")


if __name__ == "__main__":
    with rig.started(AGENTS, 50) as started:
        asyncio.run(measure(started))
