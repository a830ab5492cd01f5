"""The newest decisions of some agents or of a tool, at a cost that does not follow the trail's size.

Left to itself the planner walks the trail backwards and hopes to meet enough matches, which reads all of it when they
are few. So a search is split into runs, each a stretch of one index that holds the matches, and those are merged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from math import ceil
from uuid import UUID

from gateway.core.reasons import Verdict
from gateway.store import rows
from gateway.store.database import Connection

_LAST_ID = UUID(int=2**128 - 1)
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)

# The column before the id is given as a range and sorted by, so that the primary key cannot supply the order. After a
# range an index cannot stop at an id, so `since` only cuts off what has been read.
_NEXT_OF_EACH_RUN = """
    SELECT it.id, run.agent_id, run.verdict, it.place = $5 AS goes_on
    FROM unnest($1::uuid[], $2::text[], $3::text[], $4::uuid[]) AS run (agent_id, tool, verdict, before)
    CROSS JOIN LATERAL unnest(ARRAY(
        SELECT id FROM trail
        WHERE {within} AND {column} BETWEEN run.{column} AND run.{column}
          AND id < (SELECT least(run.before, first_id($7::timestamptz + interval '1 ms')))
          AND at <= $7 AND (at >= $6 OR id < (SELECT first_id($6)))
        ORDER BY {column} DESC, id DESC LIMIT $5
    )) WITH ORDINALITY AS it (id, place)
    WHERE it.id >= (SELECT first_id($6))
"""
# One plan serves every run, whatever the statistics say, and making it costs more than running it.
_IN_INDEX_ORDER = "SET LOCAL enable_sort = off; SET LOCAL plan_cache_mode = force_generic_plan"


@dataclass(frozen=True, slots=True)
class Search:
    """It names agents, a tool, or both."""

    agent_ids: Sequence[UUID] | None
    tool: str | None
    verdict: Verdict | None
    since: datetime | None
    until: datetime | None


@dataclass(frozen=True, slots=True)
class _Match:
    id: UUID
    agent_id: UUID | None
    verdict: str | None
    goes_on: bool  # it is the last that was read of its run, which may hold more


async def newest_ids(tx: Connection, search: Search, before: UUID | None, count: int) -> list[UUID]:
    """Reads a little of every run, and then twice as much of each that could still add to the newest."""
    agent_ids = [None] if search.agent_ids is None else search.agent_ids
    verdicts = list(Verdict) if search.tool and not search.verdict else [search.verdict]
    runs: list[tuple[object, ...]] = list(product(agent_ids, [search.tool], verdicts, [before or _LAST_ID]))
    query, times = _query(search), (search.since or _EARLIEST, search.until or _LATEST)
    newest: list[_Match] = []
    take = ceil(count / max(len(agent_ids), 1))
    await tx.execute(_IN_INDEX_ORDER)
    while runs:
        read = await rows.every(tx, _Match, query, *zip(*runs, strict=True), take, *times)
        newest = sorted([*newest, *read], key=lambda match: match.id, reverse=True)[:count]
        unfinished = set(read).intersection(newest[: count - 1])
        runs = [(match.agent_id, search.tool, match.verdict, match.id) for match in unfinished if match.goes_on]
        take = min(2 * take, count)
    return [match.id for match in newest]


def _query(search: Search) -> str:
    """Each condition is spelled for one of the trail's indexes."""
    if search.agent_ids is None:
        within, column = "tool = run.tool", "verdict"
    elif search.tool:
        within, column = "agent_id = run.agent_id AND tool = run.tool", "verdict"
    elif search.verdict is None:
        within, column = "kind = 'decision'", "agent_id"
    elif search.verdict is Verdict.ALLOW:
        within, column = "kind = 'decision' AND verdict = run.verdict", "agent_id"
    else:
        within, column = "agent_id = run.agent_id AND verdict <> 'allow'", "verdict"
    return _NEXT_OF_EACH_RUN.format(within=within, column=column)
