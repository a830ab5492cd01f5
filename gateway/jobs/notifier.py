"""Empties the outbox. Each destination has a task of its own, so one that is slow or dead delays no other."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial
from itertools import product
from typing import Self

from gateway import logs, metrics
from gateway.catalogue.destinations import Destination, Destinations, Kind
from gateway.jobs import every, messages, sending
from gateway.store import outbox
from gateway.store.database import Database, Unavailable
from gateway.store.organizations import Organization
from gateway.store.outbox import Delivery, Outcome

POLL_SECONDS = 0.5
FIRST_PAUSE_SECONDS = 5
LONGEST_PAUSE_SECONDS = 600
LEASE = timedelta(seconds=3 * sending.TIMEOUT_SECONDS)

_GRACE_SECONDS = 2
_FAILED = "failed"  # an attempt that will be repeated


def pause_after(attempts: int, asked_for: float) -> timedelta:
    """Doubles with each attempt, and is spread a little so that retries do not arrive together."""
    seconds = max(FIRST_PAUSE_SECONDS * 2 ** (attempts - 1), asked_for)
    return timedelta(seconds=min(seconds, LONGEST_PAUSE_SECONDS) * random.uniform(1, 1.2))  # noqa: S311


class Notifier:
    def __init__(self, database: Database, admin_url: str) -> None:
        self._database = database
        self._admin_url = admin_url
        self._destinations = Destinations()
        self._senders: dict[str, asyncio.Task[None]] = {}  # by fingerprint
        for kind, outcome in product(Kind, (*Outcome, _FAILED)):
            metrics.notifications.labels(kind, outcome)

    def use(self, destinations: Destinations, everyone: list[Organization]) -> None:
        """An unknown name is only a warning, since its organization may be about to be created."""
        names = [organization.name for organization in everyone]
        for problem in destinations.unknown_names(names).values():
            logs.warning("notify_organization_unknown", problem=str(problem))
        self._destinations = destinations

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        jobs = [
            asyncio.create_task(every(POLL_SECONDS, self._dispatch, "notify")),
            asyncio.create_task(every(3600, partial(outbox.purge, self._database), "purge_outbox")),
        ]
        try:
            yield self
        finally:
            for job in jobs:
                job.cancel()
            self._destinations = Destinations()
            # An attempt that is cut short is repeated once its lease is over.
            if senders := list(self._senders.values()):
                await asyncio.wait(senders, timeout=_GRACE_SECONDS)
            for sender in senders:
                sender.cancel()

    async def _dispatch(self) -> None:
        # Organizations that this file leaves out are left to the other gateways, whose file may be newer.
        listed = {name: found for name, found in self._destinations.by_organization.items() if found}
        if not listed:
            return
        for organization in await outbox.organizations_due(self._database, listed):
            destinations = {destination.fingerprint: destination for destination in listed[organization.name]}
            async with self._database.transaction(organization.id) as tx:
                await outbox.address(tx, destinations.values())
                stale = await outbox.settle_stale(tx)
                due = await outbox.destinations_due(tx)
            for delivery in stale:
                why = "its request no longer waits" if delivery.outcome == Outcome.DROPPED else "it is too old"
                _report(str(delivery.outcome), organization, destinations.get(delivery.destination), delivery, why)
            for fingerprint in (due & destinations.keys()) - self._senders.keys():
                self._senders[fingerprint] = asyncio.create_task(self._drain(organization, destinations[fingerprint]))

    async def _drain(self, organization: Organization, destination: Destination) -> None:
        """Sends what is due, one at a time, until a reload changes the destination or the gateway stops."""
        try:
            while destination in self._destinations.by_organization.get(organization.name, ()):
                async with self._database.transaction(organization.id) as tx:
                    delivery = await outbox.lease(tx, destination, LEASE)
                if delivery is None:
                    break
                await self._attempt(organization, destination, delivery)
        except Unavailable:
            logs.warning("job_postponed", job="notify")
        except Exception:
            logs.exception("job_failed", job="notify")
        finally:
            del self._senders[destination.fingerprint]

    async def _attempt(self, organization: Organization, destination: Destination, delivery: Delivery) -> None:
        failure = await sending.send(destination, messages.about(delivery, organization.name, self._admin_url))
        if failure and not failure.is_final:
            _report(_FAILED, organization, destination, delivery, failure.why)
            async with self._database.transaction(organization.id) as tx:
                await outbox.postpone(tx, delivery, pause_after(delivery.attempts, failure.retry_after))
        else:
            outcome = Outcome.ABANDONED if failure else Outcome.SENT
            _report(outcome, organization, destination, delivery, failure.why if failure else None)
            async with self._database.transaction(organization.id) as tx:
                await outbox.settle(tx, delivery, outcome)


def _report(
    outcome: str, organization: Organization, destination: Destination | None, delivery: Delivery, why: str | None
) -> None:
    metrics.notifications.labels(delivery.kind, outcome).inc()
    (logs.warning if outcome in (_FAILED, Outcome.ABANDONED) else logs.info)(
        f"notification_{outcome}",
        id=messages.id_of(delivery),
        kind=delivery.kind,
        organization=organization.name,
        agent=delivery.agent_key,
        destination=destination.place if destination else "no longer in the file",
        attempts=delivery.attempts,
        why=why,
    )
