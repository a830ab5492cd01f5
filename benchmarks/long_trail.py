"""Gives a running gateway a long past: the two months before this one, copied from records of real calls.

A few agents and tools take most of the calls, and each agent uses eight tools. One call in a hundred is denied, one in
a thousand waits for approval, and one in two hundred comes with an event. The gateway seals it all by itself.
"""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import aiohttp
import asyncpg

from gateway.store.database import DEADLINE_SECONDS

AGENTS, TOOLS = 1000, 500
BUSY_AGENTS = 980  # the next ten called a little at the very start, and the last ten never
RARE_AGENTS, RARE_CALLS = 10, 30
REFUSED_TOOL = "crm_get_invoice"  # half of all denials, and never allowed

TEMPLATES = """
    CREATE TEMPORARY TABLE templates AS
    SELECT DISTINCT ON (kind, verdict) organization_id, kind, verdict, reason, replace(replace(replace(replace(replace(
        detail::text, agent_id::text, '%1$s'), 'agent-0', 'agent-%2$s'), coalesce(tool, '%3$s'), '%3$s'),
        '/7"', '/%4$s"'), coalesce(detail #>> '{facts,now}', '%5$s'), '%5$s') AS form
    FROM trail WHERE agent_id = (SELECT id FROM workloads WHERE agent_key = 'agent-0') ORDER BY kind, verdict, seq DESC
"""
MONTH = f"""
    WITH drawn AS (
        SELECT n, $2::timestamptz + n * $3::interval AS at, random() AS luck, floor(8 * random() ^ 2)::int AS pick,
               CASE WHEN $6 AND n < {RARE_CALLS} THEN {BUSY_AGENTS} + n % {RARE_AGENTS}
                    ELSE floor({BUSY_AGENTS} * random() ^ 3)::int END AS agent
        FROM (SELECT generate_series(0, $1::int - 1) AS n) numbers
    ), calls AS (
        SELECT n, at, agent, luck, ($4::uuid[])[agent + 1] AS agent_id,
               left(first_id(at)::text, 14) || '7000-8000-' || lpad(to_hex(n), 11, '0') AS stem,
               to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS moment,
               CASE WHEN luck < 0.01 AND agent % 2 = 0 THEN 'deny' WHEN luck > 0.999 THEN 'step_up' ELSE 'allow' END
               AS verdict,
               CASE WHEN luck < 0.005 AND agent % 2 = 0 THEN '{REFUSED_TOOL}'
                    WHEN luck > 0.999 THEN 'crm_delete_contact'
                    ELSE 'crm_get_thing_' || (agent * 8 + pick) % {TOOLS - 20} END AS tool
        FROM drawn OFFSET 0
    )
    INSERT INTO {{}} (organization_id, id, seq, at, agent_id, kind, tool, verdict, reason, detail)
    SELECT organization_id, (stem || place)::uuid, $5::bigint + 3 * n + place, at, agent_id, kind,
           CASE kind WHEN 'decision' THEN tool END, t.verdict, reason,
           format(form, agent_id, agent, tool, n, moment)::json
    FROM calls c CROSS JOIN LATERAL (
        SELECT *, array_position('{{{{decision,outcome,event}}}}', kind) - 1 AS place FROM templates t
        WHERE CASE kind WHEN 'decision' THEN t.verdict = c.verdict WHEN 'outcome' THEN c.verdict = 'allow'
                        ELSE luck BETWEEN 0.5 AND 0.505 END
        ORDER BY kind OFFSET 0
    ) t
"""


def months():
    """The first moments of the two months, and of this one."""
    edges = [datetime.now(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)]
    for _ in range(2):
        edges.insert(0, (edges[0] - timedelta(days=1)).replace(day=1))
    return edges


async def as_owner(running):
    return await asyncpg.connect(running.database_url, server_settings={"search_path": "remit"})


async def fill(running, records):
    owner = await as_owner(running)
    await _record_templates(running, owner)
    await owner.execute("SET maintenance_work_mem = '512MB'; SET jit = off; SELECT setseed(0)")
    agents = await owner.fetchval("SELECT array_agg(id ORDER BY substr(agent_key, 7)::int) FROM workloads")
    indexes = await owner.fetch(
        "SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = 'trail'::regclass AND NOT indisprimary"
    )
    edges, calls = months(), records // 4
    seq = await owner.fetchval("SELECT nextval('trail_order')")
    attaching = []
    for start, end in pairwise(edges):
        table = f"trail_{start:%Y_%m}"
        low, high = await owner.fetchrow("SELECT first_id($1), first_id($2)", start, end)
        # Unlogged, which halves the writing and makes no difference to reading.
        await owner.execute(f"CREATE UNLOGGED TABLE {table} (LIKE trail, CHECK (id >= '{low}' AND id < '{high}'))")
        step = (end - start) / (calls + 1000)
        await owner.execute(MONTH.format(table), calls, start, step, agents, seq, start == edges[0])
        seq += 3 * calls
        await owner.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (organization_id, id); CALL wall_off('{table}')")
        for (definition,) in indexes:
            await owner.execute(f"CREATE INDEX ON {table} USING {definition.partition(' USING ')[2]}")
        await owner.execute(f"VACUUM ANALYZE {table}")
        attaching.append(f"ALTER TABLE trail ATTACH PARTITION {table} FOR VALUES FROM ('{low}') TO ('{high}');")
    async with owner.transaction():
        await _start_seals_anew(running, owner)
        await owner.execute("".join(attaching))
        await owner.execute("UPDATE signal_cursors SET seq = setval('trail_order', $1), at = now()", seq)
    await owner.execute("ANALYZE")
    await owner.close()


async def until_sealed(owner):
    behind = """
        SELECT max(seq) > (SELECT coalesce(max(last_seq), 0) FROM seals)
        FROM trail WHERE organization_id = (SELECT id FROM organizations)
    """
    while await owner.fetchval(behind):
        await asyncio.sleep(0.5)


async def _start_seals_anew(running, owner):
    """After seals that were made without it, the past would rightly be called backdated."""
    await until_sealed(owner)
    await owner.execute("LOCK seals; SET LOCAL session_replication_role = replica; DELETE FROM seals")
    for kept in (running.folder / ".remit" / "seals").glob("*.json"):
        kept.unlink()
    await asyncio.sleep(DEADLINE_SECONDS + 1)  # a sealer that had read its copy already gives up on the lock


async def _record_templates(running, owner):
    headers = {"Authorization": f"Bearer {running.genuine.read_text().split()[0]}"}
    async with aiohttp.ClientSession(running.remit_url, headers=headers) as http:
        for method, path in (("GET", "/crm/contacts/7"), ("GET", "/crm/invoices/7"), ("DELETE", "/crm/contacts/7")):
            await (await http.request(method, path)).read()
    while not await owner.fetchval("SELECT count(*) FROM trail WHERE kind = 'outcome'"):
        await asyncio.sleep(0.1)
    await owner.execute(TEMPLATES)
