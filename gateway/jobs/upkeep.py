"""Partitions ahead of time, the purge of old requests, and the gauges."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from gateway import metrics
from gateway.jobs import every
from gateway.store import housekeeping
from gateway.store.database import Database


def jobs(database: Database) -> list[Coroutine[Any, Any, None]]:
    return [
        every(3600, partial(housekeeping.extend_trail, database), "extend_trail"),
        every(3600, partial(housekeeping.purge, database), "purge"),
        every(1, partial(_refresh_gauges, database), "gauges"),
    ]


async def _refresh_gauges(database: Database) -> None:
    """Here and not at a scrape, so that scraping costs the database nothing."""
    pending, quarantined = await housekeeping.gauges(database)
    metrics.approvals_pending.set(pending)
    metrics.agents_quarantined.set(quarantined)
