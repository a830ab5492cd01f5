"""What each agent has done before: how many calls when, and from which networks."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from uuid import UUID

from gateway.core.signals import BUCKET, MEMORY
from gateway.store.database import Connection

_PURGED_AT_ONCE = 20_000


async def add_activity(tx: Connection, calls: Mapping[tuple[UUID, int], int]) -> None:
    """By agent, and by the number of the bucket since 1970."""
    query = """
        INSERT INTO activity AS it (agent_id, bucket, calls)
        SELECT agent_id, timestamptz 'epoch' + number * $4::interval, calls
        FROM unnest($1::uuid[], $2::integer[], $3::integer[]) AS new (agent_id, number, calls)
        ON CONFLICT (agent_id, bucket, organization_id) DO UPDATE SET calls = it.calls + excluded.calls
    """
    if calls:
        await tx.execute(query, *zip(*calls, strict=True), list(calls.values()), BUCKET)


async def recent_activity(tx: Connection, agent_id: UUID, length: timedelta) -> list[tuple[datetime, int]]:
    """Every bucket up to the present one, the empty ones too."""
    query = """
        SELECT start, coalesce(calls, 0)
        FROM date_bin($3, now(), timestamptz 'epoch') present
        CROSS JOIN generate_series(present - $2::interval + $3, present, $3) start
        LEFT JOIN activity ON (agent_id, bucket) = ($1, start) AND bucket > now() - $2::interval
        ORDER BY start
    """
    return [(start, calls) for start, calls in await tx.fetch(query, agent_id, length, BUCKET)]


async def usual_peaks(
    tx: Connection, agent_ids: Collection[UUID], since: datetime, until: datetime, known_by: datetime
) -> dict[UUID, int]:
    """The median, over the days on which it called, of an agent's busiest bucket of the day.

    A daily job is then usual, and one wild day is not. An agent that had not called by `known_by` has none.
    """
    query = """
        SELECT agent.id, percentile_disc(0.5) WITHIN GROUP (ORDER BY peak)
        FROM unnest($1::uuid[]) AS agent (id) CROSS JOIN LATERAL (
            SELECT max(calls) AS peak FROM activity
            WHERE agent_id = agent.id AND bucket >= $2 AND bucket < $3 GROUP BY date_bin('1 day', bucket, $3)
        ) days
        WHERE (SELECT min(bucket) FROM activity WHERE agent_id = agent.id) <= $4
        GROUP BY agent.id
    """
    return {row[0]: row[1] for row in await tx.fetch(query, agent_ids, since, until, known_by)}


async def networks_of(tx: Connection, agent_ids: Collection[UUID]) -> defaultdict[UUID, dict[str, datetime]]:
    found: defaultdict[UUID, dict[str, datetime]] = defaultdict(dict)
    query = "SELECT agent_id, network, last_seen_at FROM networks WHERE agent_id = ANY ($1)"
    for agent_id, network, last_seen_at in await tx.fetch(query, agent_ids):
        found[agent_id][network] = last_seen_at
    return found


async def note_networks(tx: Connection, seen: Mapping[tuple[UUID, str], datetime]) -> None:
    query = """
        INSERT INTO networks (agent_id, network, last_seen_at)
        SELECT * FROM unnest($1::uuid[], $2::text[], $3::timestamptz[])
        ON CONFLICT (agent_id, network, organization_id) DO UPDATE SET last_seen_at = excluded.last_seen_at
    """
    if seen:
        await tx.execute(query, *zip(*seen, strict=True), list(seen.values()))


async def purge(tx: Connection) -> bool:
    """True if there is more. An agent's last network stays, or its next call would pass for its first."""
    networks = """
        DELETE FROM networks it WHERE last_seen_at < now() - $1::interval
        AND last_seen_at < (SELECT max(last_seen_at) FROM networks WHERE agent_id = it.agent_id)
    """
    activity = """
        DELETE FROM activity WHERE ctid = ANY (ARRAY(
            SELECT old.ctid FROM workloads w CROSS JOIN LATERAL (
                SELECT ctid FROM activity WHERE agent_id = w.id AND bucket < now() - $1::interval LIMIT $2
            ) old LIMIT $2
        ))
    """
    await tx.execute(networks, MEMORY)
    return await tx.execute(activity, MEMORY, _PURGED_AT_ONCE) == f"DELETE {_PURGED_AT_ONCE}"
