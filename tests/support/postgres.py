"""A real PostgreSQL for the tests, which is the embedded one."""

import asyncio
import secrets
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import asyncpg

from gateway.store import migrate
from gateway.store.embedded import EmbeddedPostgres

TEMPLATE = "migrated"


class Server:
    def __init__(self, state_dir, embedded):
        self.state_dir = state_dir
        self.embedded = embedded

    @classmethod
    @contextmanager
    def started(cls):
        # Not under pytest's folder, whose path can be too long for a socket.
        with tempfile.TemporaryDirectory(prefix="remit-test-") as folder, ThreadPoolExecutor(1) as thread:
            embedded = EmbeddedPostgres(Path(folder))
            # In a thread, because installing PostgreSQL and migrating each run an event loop of their own.
            thread.submit(embedded.__enter__).result()
            try:
                server = cls(Path(folder), embedded)
                thread.submit(asyncio.run, server._make_template()).result()
                yield server
            finally:
                embedded.__exit__()

    def url(self, database, user="remit_owner"):
        """Good in other processes too."""
        return f"postgresql://{user}@/{database}?host={self.state_dir / 'postgres'}&port=5432"

    async def execute(self, statement):
        """As the superuser."""
        async with connected(self.url("postgres")) as connection:
            await connection.execute(statement)

    @asynccontextmanager
    async def database(self, template=TEMPLATE, owner="remit_owner"):
        """`template="template0"` gives one that is not migrated."""
        name = f"test_{secrets.token_hex(6)}"
        await self.execute(f"CREATE DATABASE {name} TEMPLATE {template} OWNER {owner}")
        try:
            yield self.url(name, owner)
        finally:
            await self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    async def _make_template(self):
        await self.execute(f"CREATE DATABASE {TEMPLATE}")
        await migrate.prepare(self.url(TEMPLATE))


@asynccontextmanager
async def connected(dsn, **arguments):
    connection = await asyncpg.connect(dsn, **arguments)
    try:
        yield connection
    finally:
        connection.terminate()
