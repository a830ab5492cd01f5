"""A PostgreSQL primary and its synchronous standby, each behind a relay and with its WAL on a small disk."""

import asyncio
import os
import secrets
import shutil
import signal
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import asyncpg

from gateway.store.binaries import find_binaries, unprivileged
from tests.faults.disk import Disk
from tests.faults.relay import Relay
from tests.faults.signalling import kill
from tests.support.clients import eventually
from tests.support.postgres import connected
from tests.support.processes import PATIENCE

_OWNER = "remit_owner"
_AWAY = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError)
_SETTINGS = """
listen_addresses = ''
max_connections = 200
dynamic_shared_memory_type = mmap  # so that a kill leaves nothing outside the folder
log_min_error_statement = panic
log_checkpoints = off
checkpoint_warning = 0
max_wal_size = 96MB
min_wal_size = 16MB
wal_recycle = off  # so that a full disk is felt at the next segment
wal_log_hints = on  # these two are for pg_rewind
wal_keep_size = 480MB
primary_slot_name = standby
wal_retrieve_retry_interval = 100ms
"""


class Server:
    def __init__(self, home, peer_home, binaries, password, disk):
        self.home, self.disk, self.log = home, disk, home / "postgres.log"
        self._data, self._wal = home / "data", disk.folder / "wal"
        self._peer = f"host={peer_home} user={_OWNER} dbname=postgres"
        self._binaries, self._password, self._child = binaries, password, None

    @property
    def pid(self):
        return self._child.pid

    def connected(self):
        """As the superuser, and past the relay."""
        return connected(f"postgresql://{_OWNER}:{self._password}@/postgres?host={self.home}&port=5432")

    async def ask(self, *statements):
        """The last one's value."""
        async with self.connected() as connection:
            return [await connection.fetchval(statement) for statement in statements][-1]

    async def wait_for_standbys(self, names):
        await self.ask(f"ALTER SYSTEM SET synchronous_standby_names = '{names}'", "SELECT pg_reload_conf()")

    async def use_up_wal_segment(self):
        with suppress(*_AWAY):
            await self.ask("SELECT pg_switch_wal()")

    async def create(self):
        (password_file := self.home / "password").write_text(self._password)
        password_file.chmod(0o644)  # the folder is private
        login = ["-U", _OWNER, "--auth=scram-sha-256", "--pwfile", password_file]
        await self._run("initdb", *login, "--encoding=UTF8", "--no-locale", "--wal-segsize=4", "--waldir", self._wal)
        with (self._data / "postgresql.conf").open("a") as file:
            file.write(_SETTINGS)

    async def follow_peer(self):
        """Copies only what differs, if it can."""
        try:
            await self._run("pg_rewind", "--source-server", self._peer)
        except subprocess.CalledProcessError:
            for folder in (self._data, self._wal):
                shutil.rmtree(folder, ignore_errors=True)
            await self._run("pg_basebackup", "--dbname", self._peer, "--checkpoint=fast", "--waldir", self._wal)
        (self._data / "standby.signal").touch()

    async def revive(self):
        """Returns once it takes connections, starting it as often as need be."""

        async def answers():
            if self._child is None or self._child.poll() is not None:
                self._child = self._start("postgres", "-k", self.home, f"--primary_conninfo={self._peer}")
            with suppress(*_AWAY):
                return await self.ask("SELECT true")
            await asyncio.sleep(0.05)
            return False

        await eventually(answers, PATIENCE)

    async def kill(self):
        await kill(self.pid)
        self._child.wait()

    def stop(self):
        if self._child:
            self._child.send_signal(signal.SIGQUIT)
            self._child.wait()

    async def _run(self, program, *arguments):
        if status := await asyncio.to_thread(self._start(program, "--no-sync", *arguments).wait):
            raise subprocess.CalledProcessError(status, program)

    def _start(self, program, *arguments):
        with self.log.open("ab") as log:
            return subprocess.Popen(
                [self._binaries / program, "-D", self._data, *arguments],
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C", "PGPASSWORD": self._password},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **unprivileged(),
            )


class Pair:
    def __init__(self, servers, relays, password):
        self.primary, self.standby = servers
        self.relays = dict(zip(servers, relays, strict=True))
        hosts = ",".join(f"127.0.0.1:{relay.port}" for relay in relays)
        self.url = f"postgresql://{_OWNER}:{password}@{hosts}/postgres?target_session_attrs=read-write"

    @classmethod
    @asynccontextmanager
    async def started(cls, folder):
        binaries, password = await asyncio.to_thread(find_binaries, None), secrets.token_hex(16)
        homes, servers, relays = [folder / "postgres-1", folder / "postgres-2"], [], []
        async with AsyncExitStack() as stack:
            for home, peer_home in zip(homes, reversed(homes), strict=True):
                home.mkdir(mode=0o700)
                disk = stack.enter_context(Disk.mounted(home / "disk"))
                if account := unprivileged():
                    for path in (home, disk.folder):
                        os.chown(path, account["user"], account["group"])
                servers.append(Server(home, peer_home, binaries, password, disk))
                stack.callback(servers[-1].stop)
                relays.append(await stack.enter_async_context(Relay.opened(home / ".s.PGSQL.5432")))
            self = cls(servers, relays, password)
            await self.primary.create()
            await self.primary.revive()
            await self.build_standby()
            yield self

    async def revive(self):
        """Returns once the primary can commit."""
        await self.primary.revive()
        query = "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
        async with self.primary.connected() as connection:
            await eventually(lambda: connection.fetchval(query), PATIENCE)

    async def promote(self):
        """The new primary commits alone until `build_standby`."""
        await self.standby.wait_for_standbys("")
        assert await self.standby.ask(f"SELECT pg_promote(true, {PATIENCE})")
        self.primary, self.standby = self.standby, self.primary

    async def build_standby(self):
        # pg_rewind learns of the new timeline only from a checkpoint.
        await self.primary.ask("SELECT pg_create_physical_replication_slot('standby', true)", "CHECKPOINT")
        await self.standby.follow_peer()
        await self.standby.revive()
        await self.primary.wait_for_standbys("*")
        await self.revive()
