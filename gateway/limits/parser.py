"""The one thread that parses large bodies, so that other calls go on. Agents and organizations take turns at it."""

import asyncio
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

from gateway.limits.shares import Claim
from gateway.limits.shedding import Limit, Overloaded

WAIT_SECONDS = 15

_thread = ThreadPoolExecutor(1, "parser")


async def in_turn[T](claim: Claim, parse: Callable[[], T]) -> T:
    """Raises Overloaded, and whatever `parse` does."""
    async with AsyncExitStack() as turns:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                for share in claim.owners:
                    await turns.enter_async_context(share.parsing)
        except TimeoutError:
            raise Overloaded(Limit.PARSER, f"The body waited {WAIT_SECONDS} seconds behind other large ones.") from None
        try:
            return await asyncio.get_running_loop().run_in_executor(_thread, parse)
        except MemoryError as error:
            traceback.clear_frames(error.__traceback__)  # their copies of the body would wait for the collector
            raise Overloaded(Limit.MEMORY, "There is too little memory to parse the body.") from None
