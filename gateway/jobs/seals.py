"""Sealing every organization's trail, and measuring how far behind that is."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from gateway import logs, metrics
from gateway.control.sealing import Sealer
from gateway.jobs import every
from gateway.store import organizations, seals
from gateway.store.database import Database, DatabaseProblem, Unavailable

SECONDS = 3


def jobs(sealer: Sealer) -> list[Coroutine[Any, Any, None]]:
    # Apart, so that the lag is still measured while sealing fails or catches up.
    return [
        every(SECONDS, partial(seal_all, sealer), "seal"),
        every(SECONDS, partial(measure_lag, sealer.database), "seal_lag"),
    ]


async def seal_all(sealer: Sealer) -> None:
    for organization in await organizations.everyone(sealer.database):
        try:
            await sealer.seal_pending(organization.id)
        except (DatabaseProblem, Unavailable) as problem:
            logs.warning("sealing_failed", organization=organization.name, why=str(problem))
        except Exception:  # one organization's trouble must not leave the others unsealed
            logs.exception("sealing_failed", organization=organization.name)


async def measure_lag(database: Database) -> None:
    lag = 0.0
    for organization in await organizations.everyone(database):
        async with database.transaction(organization.id) as tx:
            lag = max(lag, await seals.lag_seconds(tx))
    metrics.seal_lag.set(lag)
