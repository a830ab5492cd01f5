"""Sealing every organization's trail, and measuring how far behind that is."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any

from gateway import logs, metrics
from gateway.control.sealing import Sealer, Tip
from gateway.jobs import every, for_each_organization
from gateway.store import organizations, seals
from gateway.store.database import Database
from gateway.store.organizations import Organization

SECONDS = 3
SECONDS_AT_SHUTDOWN = 3


def jobs(sealer: Sealer) -> list[Coroutine[Any, Any, None]]:
    # Apart, so that the lag is still measured while sealing fails or catches up.
    return [
        for_each_organization(sealer.database, SECONDS, lambda each: partial(_seal, sealer, each), "seal"),
        every(SECONDS, sealer.report_gone, "kept_seals"),
        every(SECONDS, partial(measure_lag, sealer.database), "seal_lag"),
    ]


async def seal_at_shutdown(sealer: Sealer) -> None:
    """Or the last calls would lie unsealed for as long as the gateway is down."""
    sealing = asyncio.create_task(_seal_all(sealer))
    # Not a timeout, which would wait for the cancelled query to end.
    await asyncio.wait([sealing], timeout=SECONDS_AT_SHUTDOWN)
    if sealing.cancel() or sealing.exception() or not sealing.result():
        logs.warning("left_unsealed")


async def _seal_all(sealer: Sealer) -> bool:
    everyone = await organizations.everyone(sealer.database)
    tips = await asyncio.gather(*(_seal(sealer, each) for each in everyone), return_exceptions=True)
    return all(isinstance(tip, Tip) for tip in tips)


async def _seal(sealer: Sealer, organization: Organization) -> Tip | None:
    tip = await sealer.seal_pending(organization.id)
    await sealer.former_id(organization)
    return tip


async def measure_lag(database: Database) -> None:
    lag = 0.0
    for organization in await organizations.everyone(database):
        async with database.transaction(organization.id) as tx:
            lag = max(lag, await seals.lag_seconds(tx))
    metrics.seal_lag.set(lag)
