"""Puts calls and changes in a chosen order, so that a race has one result."""

import asyncio
from contextlib import asynccontextmanager

from tests.support.clients import eventually

_WAITERS = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))"


class Obstacle:
    """An open transaction of the database's owner. It commits, and its locks go, when its block ends."""

    def __init__(self, connection):
        self.connection = connection

    async def run_into(self, request):
        """Starts a request and returns its task once it waits for this transaction, or has ended without."""
        task = asyncio.ensure_future(request)

        async def arrived():
            return task.done() or await self.connection.fetchval(_WAITERS)

        await eventually(arrived)
        return task

    async def outlast(self, moment):
        await self.connection.execute("SELECT pg_sleep_until($1)", moment)


@asynccontextmanager
async def obstacle(remit, statement):
    async with remit.as_owner() as connection, connection.transaction():
        await connection.execute(statement)
        yield Obstacle(connection)


def change_in_progress(remit):
    """Holds the organization's lock as a human does. A call reads its facts, and then waits at its write."""
    return _organization_locked(remit, alone=True)


def write_in_progress(remit):
    """Holds the organization's lock as the gate does between its last look at the facts and its commit."""
    return _organization_locked(remit, alone=False)


def _organization_locked(remit, alone):
    choose = "SELECT set_config('remit.organization', id::text, true) FROM organizations WHERE name = 'default'"
    return obstacle(remit, f"{choose}; SELECT lock_organization({alone})")


async def together(agent, requests):
    """The replies to requests that reach the gateway at once, each on a connection that is already open."""
    requests = list(requests)
    await asyncio.gather(*(agent.get("/_remit/whoami") for _ in requests))
    return await asyncio.gather(*requests)


async def commits_of(remit, replies):
    """How many transactions wrote these replies' decisions."""
    query = "SELECT DISTINCT xmin::text FROM trail WHERE id = ANY ($1)"
    return len(await remit.sql(query, [reply.decision_id for reply in replies]))
