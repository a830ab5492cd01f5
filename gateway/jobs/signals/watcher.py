"""The jobs behind signals: a reader for each organization, the gauges and the purge."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Self

from gateway import metrics
from gateway.catalogue.expectations import Expectations
from gateway.jobs import Job, every, for_each_organization
from gateway.jobs.signals.reader import Reader
from gateway.store import organizations
from gateway.store.database import Database
from gateway.store.organizations import Organization
from gateway.store.signals import cursor, history, raised

CYCLE_SECONDS = 2.0


class Watcher:
    def __init__(self, database: Database, expected: Expectations) -> None:
        self.expected = expected  # a reload replaces it
        self._database = database
        # Readers take turns by the chunk, so they use one connection, and a backlog delays no other organization.
        self._turn = asyncio.Lock()
        self._active: dict[tuple[str, str, str], int] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        jobs = [
            asyncio.create_task(for_each_organization(self._database, CYCLE_SECONDS, self._reading, "signals")),
            asyncio.create_task(every(CYCLE_SECONDS, self._refresh_gauges, "signal_gauges")),
            asyncio.create_task(every(3600, self._purge, "purge_activity")),
        ]
        try:
            yield self
        finally:
            for job in jobs:
                job.cancel()
            self._show({})

    def _reading(self, organization: Organization) -> Job:
        return partial(self._catch_up, Reader(self._database, organization.id))

    async def _catch_up(self, reader: Reader) -> None:
        is_behind = True
        while is_behind:
            async with self._turn:
                is_behind = await reader.step(self.expected)

    async def _refresh_gauges(self) -> None:
        """From the database, so that every gateway says the same, whichever of them reads."""
        active, lag = {}, 0.0
        for organization in await organizations.everyone(self._database):
            async with self._database.transaction(organization.id) as tx:
                for (agent_key, kind), count in (await raised.active_by_key_and_kind(tx)).items():
                    active[organization.name, agent_key, kind] = count
                lag = max(lag, await cursor.lag_seconds(tx))
        self._show(active)
        metrics.signals_lag.set(lag)

    def _show(self, active: dict[tuple[str, str, str], int]) -> None:
        for labels in self._active.keys() - active.keys():
            metrics.signals_active.remove(*labels)
        for labels, count in active.items() - self._active.items():
            metrics.signals_active.labels(*labels).set(count)
        self._active = active

    async def _purge(self) -> None:
        for organization in await organizations.everyone(self._database):
            has_more = True
            while has_more:
                async with self._database.transaction(organization.id) as tx:
                    has_more = await history.purge(tx)
