"""Partitions ahead of time, and the purge of old requests."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from gateway.jobs import every
from gateway.store import housekeeping
from gateway.store.database import Database


def jobs(database: Database) -> list[Coroutine[Any, Any, None]]:
    return [
        every(3600, partial(housekeeping.extend_trail, database), "extend_trail"),
        every(3600, partial(housekeeping.purge, database), "purge"),
    ]
