"""Background work. No call waits for any of it."""

import asyncio
from collections.abc import Awaitable, Callable

from gateway import logs
from gateway.store.database import Unavailable

_RETRY_SECONDS = 60


async def every(seconds: float, job: Callable[[], Awaitable[None]], name: str) -> None:
    """Runs the job now and then for ever. A failure is logged, and the job is tried again."""
    while True:
        pause = min(seconds, _RETRY_SECONDS)
        try:
            await job()
            pause = seconds
        except Unavailable:
            logs.warning("job_postponed", job=name)
        except Exception:
            logs.exception("job_failed", job=name)
        await asyncio.sleep(pause)
