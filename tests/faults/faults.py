"""The faults. Each does its damage, ends it, and then times the return of service."""

import asyncio
import signal
import time
from functools import partial

from tests.faults.calls import ALLOWED
from tests.faults.ledger import Kill, Outage, Recovery
from tests.faults.signalling import frozen, kill
from tests.support.processes import PATIENCE, until

KINDS = (
    "kill_worker",
    "kill_node",
    "freeze_node",
    "rolling_restart",
    "good_reload",
    "bad_reload",
    "kill_database",
    "freeze_database",
    "cut_at_commit",
    "full_disk",
    "fail_over",
    "silent_fail_over",
    "upstream_hangs",
    "upstream_drops",
)
# What the gate sends to commit an allow and to spend an approval, and what ends a human's change.
_WRITES = (b'"verdict":"allow"', b"spend", b"COMMIT")
_PROBE_SECONDS = 0.1


class Faults:
    """`longest` is the most seconds for which one is held."""

    def __init__(self, cluster, postgres, upstream, calls, bystanders, ledger, chance, longest):
        self._cluster, self._postgres, self._upstream = cluster, postgres, upstream
        self._calls, self._bystanders, self._ledger = calls, bystanders, ledger
        self._chance, self._longest = chance, longest
        self.count = 0

    def shuffled(self, kinds):
        """For ever. Each kind comes once before any comes again."""
        while True:
            yield from self._chance.sample(kinds, len(kinds))

    async def inject(self, kind):
        self._kind, self._node = kind, self._chance.choice(self._cluster.nodes)
        self._seconds = self._chance.uniform(1, self._longest)
        await getattr(self, f"_{kind}")()
        self.count += 1

    async def _kill_worker(self):
        await until(lambda: self._node.workers)
        await kill(self._node.workers[0])
        self._ledger.add(Kill(time.monotonic()))
        await self._resumed()

    async def _kill_node(self):
        await self._node.kill()
        self._ledger.add(Kill(time.monotonic()))
        await asyncio.sleep(self._seconds)
        await asyncio.gather(self._resumed(), self._node.start())

    async def _freeze_node(self):
        with frozen(self._node.process.pid):
            await asyncio.sleep(self._seconds)
        await self._resumed()

    async def _rolling_restart(self):
        for node in self._cluster.nodes:
            await node.stop()
            await asyncio.gather(self._resumed(), node.start())

    async def _good_reload(self):
        self._cluster.write_catalogue()
        await self._reload("info", "catalogue_loaded")

    async def _bad_reload(self):
        self._cluster.write_catalogue(is_valid=False)
        await self._reload("warning", "catalogue_kept")
        self._cluster.write_catalogue()  # for the next node that starts

    async def _reload(self, level, event):
        for node in self._cluster.nodes:
            await node.logs_anew(level, event, partial(node.process.signal, signal.SIGHUP))
        await self._resumed()

    async def _kill_database(self):
        await self._postgres.primary.kill()
        await self._outage()
        await self._postgres.revive()
        await self._resumed()

    async def _freeze_database(self):
        with frozen(self._postgres.primary.pid):
            await self._outage()
        await self._resumed()

    async def _cut_at_commit(self):
        async with asyncio.timeout(PATIENCE):
            for write in _WRITES:
                await self._postgres.relays[self._postgres.primary].cut_reply_to(write)
        await self._resumed()

    async def _full_disk(self):
        server = self._postgres.primary
        with server.log.open("rb") as log:
            log.seek(0, 2)
            try:
                async with asyncio.timeout(PATIENCE):
                    while b"No space left on device" not in log.read():
                        await asyncio.to_thread(server.disk.fill)  # again, since a checkpoint makes room
                        await server.use_up_wal_segment()
                        await asyncio.sleep(_PROBE_SECONDS)
                await asyncio.sleep(self._seconds)
            finally:
                server.disk.free()
        await self._postgres.revive()
        await self._resumed()

    async def _fail_over(self):
        await self._postgres.primary.kill()
        await self._promote()
        await self._postgres.build_standby()

    async def _silent_fail_over(self):
        """As when a machine is gone: the old primary neither answers nor closes a connection."""
        old = self._postgres.primary
        with frozen(old.pid):
            await self._promote()
            await old.kill()
        await self._postgres.build_standby()

    async def _promote(self):
        await self._outage()
        await self._postgres.promote()
        await self._resumed()

    async def _upstream_hangs(self):
        await self._trouble_upstream("hang")

    async def _upstream_drops(self):
        await self._trouble_upstream("drop")

    async def _trouble_upstream(self, trouble):
        self._upstream.troubled_a_write.clear()
        self._upstream.trouble = trouble
        await asyncio.wait_for(self._upstream.troubled_a_write.wait(), PATIENCE)
        await asyncio.sleep(self._seconds)
        self._upstream.trouble = None
        await self._resumed()

    async def _outage(self):
        began_at = time.monotonic()
        await asyncio.sleep(self._seconds)
        self._ledger.add(Outage(began_at, time.monotonic()))

    async def _resumed(self):
        ended_at = time.monotonic()
        try:
            async with asyncio.timeout(PATIENCE):
                probes = (self._probe(node, grant) for node in self._cluster.nodes for grant in self._bystanders)
                resumed_at = max(await asyncio.gather(*probes))
        except TimeoutError:
            raise AssertionError(f"Service did not resume after {self._kind}.") from None
        self._ledger.add(Recovery(self.count, self._kind, resumed_at - ended_at))

    async def _probe(self, node, grant):
        """When a call was first allowed. A new one is made at intervals, whether or not the last was answered."""
        allowed_at = []

        async def call():
            if (await self._calls.make_one(node, grant, "read")).result == ALLOWED:
                allowed_at.append(time.monotonic())

        async with asyncio.TaskGroup() as calls:
            while not allowed_at:
                if node.serving:
                    calls.create_task(call())
                await asyncio.sleep(_PROBE_SECONDS)
        return allowed_at[0]
