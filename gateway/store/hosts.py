"""Connecting to whichever of a URL's hosts is the primary.

asyncpg tries them in turn under one time limit, so a first host that is silent would hide the others for good.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import asyncpg

if TYPE_CHECKING:
    Direct = asyncpg.Connection[asyncpg.Record]
else:
    Direct = asyncpg.Connection

_PAUSE_SECONDS = 0.1  # each host's head start over the next, and between two tries of one


async def connect(dsn: str | None = None, **options: Any) -> Direct:
    """Takes what `asyncpg.connect` does."""
    urls = _one_for_each_host(dsn or "")
    if len(urls) == 1:
        only: Direct = await asyncpg.connect(dsn, **options)
        return only
    options["target_session_attrs"] = "read-write"  # whatever the URL says, since a standby may be the first to answer
    return await _first_to_answer(urls, lambda url: asyncpg.connect(url, **options))


def _one_for_each_host(dsn: str) -> list[str]:
    authority = urlsplit(dsn).netloc
    login, at, hosts = authority.rpartition("@")
    return [dsn.replace(authority, login + at + host, 1) for host in dict.fromkeys(hosts.split(","))]


async def _first_to_answer(urls: list[str], attempt: Callable[[str], Awaitable[Direct]]) -> Direct:
    """While any host is silent, those that refused are asked again: one may be about to be promoted."""

    async def after(seconds: float, url: str) -> Direct:
        await asyncio.sleep(seconds)
        return await attempt(url)

    attempts: dict[asyncio.Future[Direct], str] = {
        asyncio.create_task(after(place * _PAUSE_SECONDS, url)): url for place, url in enumerate(urls)
    }
    failures: dict[str, BaseException] = {}
    try:
        while len(failures) < len(urls):
            ended, _ = await asyncio.wait(attempts, return_when=asyncio.FIRST_COMPLETED)
            url = attempts.pop(first := ended.pop())
            if (failure := first.exception()) is None:
                return first.result()
            failures[url] = failure
            attempts[asyncio.create_task(after(_PAUSE_SECONDS, url))] = url
    finally:
        for loser in attempts:
            loser.cancel()
            loser.add_done_callback(_discard)
    # What a server said, such as that the password is wrong, tells more than that another is down.
    raise max(failures.values(), key=lambda failure: isinstance(failure, asyncpg.PostgresError))


def _discard(attempt: asyncio.Future[Direct]) -> None:
    if not attempt.cancelled() and attempt.exception() is None:
        attempt.result().terminate()
