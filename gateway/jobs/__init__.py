"""Background work. No call waits for any of it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from gateway import logs, metrics
from gateway.store import organizations
from gateway.store.database import Database, DatabaseProblem, Unavailable
from gateway.store.organizations import Organization

Job = Callable[[], Awaitable[object]]

_RETRY_SECONDS = 60


async def every(seconds: float, job: Job, name: str, organization: str = "") -> None:
    """Runs the job now and then for ever. A failure is logged, and the job is tried again."""
    which = {"job": name} | ({"organization": organization} if organization else {})

    def note_success() -> None:
        metrics.job_interval.labels(name, organization).set(seconds)
        metrics.job_last_success.labels(name, organization).set_to_current_time()

    note_success()  # so that a job that never succeeds has a time to be late from
    try:
        while True:
            pause = min(seconds, _RETRY_SECONDS)
            try:
                await job()
                note_success()
                pause = seconds
            except Unavailable as outage:
                logs.warning("job_postponed", **which, why=str(outage))
            except DatabaseProblem as problem:
                logs.warning("job_failed", **which, why=str(problem))
            except Exception:
                logs.exception("job_failed", **which)
            await asyncio.sleep(pause)
    finally:
        for gauge in (metrics.job_interval, metrics.job_last_success):
            with suppress(KeyError):
                gauge.remove(name, organization)


async def for_each_organization(
    database: Database, seconds: float, job_for: Callable[[Organization], Job], name: str
) -> None:
    """As `every`, with a job for each, so that one's trouble neither holds up the others nor hides behind them."""
    running: dict[Organization, asyncio.Task[None]] = {}

    async def follow() -> None:
        everyone = set(await organizations.everyone(database))
        for gone in running.keys() - everyone:
            running.pop(gone).cancel()
        for new in everyone - running.keys():
            running[new] = asyncio.create_task(every(seconds, job_for(new), name, new.name))

    try:
        await every(seconds, follow, name)
    finally:
        for task in running.values():
            task.cancel()
