"""One run: sets the stage, keeps agents and humans busy while a script plays, and then checks."""

import asyncio
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

from tests.faults import checker, trail
from tests.faults.calls import Calls
from tests.faults.cluster import ORGANIZATIONS, Cluster
from tests.faults.faults import Faults
from tests.faults.humans import Humans
from tests.faults.ledger import Complaint, Ledger
from tests.faults.load import Load
from tests.faults.postgres import Pair
from tests.faults.upstream import Upstream
from tests.faults.usage import Usage

_SAMPLES = 120


class Run:
    """The seed fixes the faults, their order, their victims and their lengths. The rest is up to the scheduler."""

    def __init__(self, seed, ledger, upstream, postgres, cluster, connections, rate):
        self.ledger, self.upstream, self.postgres, self.cluster = ledger, upstream, postgres, cluster
        self.left_out, self.trends, self.findings, self.logged = {}, [], [], Counter()
        self._seed, self._calls, chance = seed, Calls(ledger), random.Random(f"{seed} calls")
        self._load = Load(self._calls, cluster.nodes, chance, connections, rate)
        self._humans = [Humans(each, cluster, self._calls, self._load, ledger, chance) for each in ORGANIZATIONS]

    @classmethod
    @asynccontextmanager
    async def staged(cls, seed, *, connections, rate, workers=1):
        """If anything went wrong, its folder is left, with the ledger and every log."""
        folder = Path(tempfile.mkdtemp(prefix="remit-faults-"))  # pytest's can be too long for a socket
        folder.chmod(0o711)  # for PostgreSQL's account
        is_clean = False
        try:
            async with AsyncExitStack() as stack:
                ledger = stack.enter_context(closing(Ledger(folder / "ledger.sqlite")))
                upstream = await stack.enter_async_context(Upstream.started(ledger))
                postgres = await stack.enter_async_context(Pair.started(folder))
                nodes = Cluster.started(folder / "gateways", postgres.url, upstream.url, workers)
                self = cls(seed, ledger, upstream, postgres, await stack.enter_async_context(nodes), connections, rate)
                await asyncio.gather(*(humans.prepare() for humans in self._humans))
                yield self
            is_clean = not self.findings
        finally:
            if is_clean:
                shutil.rmtree(folder)
            else:
                print(f"The ledger and the logs are in {folder}.")

    async def inject(self, kinds, *, faults, calls, longest, tell=print):
        """Until there have been that many faults and that many decided calls, with the faults spread evenly."""
        if "full_disk" in kinds and (why := self.postgres.primary.disk.why_unfillable):
            self.left_out["full_disk"] = why
        kinds = [kind for kind in kinds if kind not in self.left_out]
        bystanders, chance = [humans.bystander for humans in self._humans], random.Random(self._seed)
        stage = self.cluster, self.postgres, self.upstream, self._calls, bystanders, self.ledger
        injector = Faults(*stage, chance, longest)
        async with self._busy():
            for number, kind in zip(range(1, faults + 1) if kinds else (), injector.shuffled(kinds), strict=False):
                await self._decided(calls * number / (faults + 1))
                tell(f"{time.monotonic() - self._began:5.0f} s {self._calls.decided:9,} calls  fault {number}: {kind}")
                await injector.inject(kind)
            await self._decided(calls)

    async def hold_steady(self, seconds):
        usage = Usage(self.cluster.nodes, {relay.port for relay in self.postgres.relays.values()})
        async with self._busy():
            for _ in range(_SAMPLES):
                await asyncio.sleep(seconds / _SAMPLES)
                usage.sample()
        self.trends = usage.trends()
        for trend in self.trends:
            if not trend.is_flat:
                self.ledger.add(Complaint(f"{trend.process} grows in {trend.measure}"))

    async def check(self, resume_seconds):
        await trail.verify(self.cluster, self.ledger)
        for node in self.cluster.nodes:
            await node.stop()
            self.logged += node.logged()
        for (level, event), times in self.logged.items():
            if level == "error" or event in ("seal_fault", "trail_entry_lost"):
                self.ledger.add(Complaint(f"the gateways logged {event} {times} times"))
        await trail.copy(self.postgres.primary, self.ledger)
        self.findings = checker.findings(self.ledger, resume_seconds)

    @asynccontextmanager
    async def _busy(self):
        self._began = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._load.run())
            at_work = [tasks.create_task(humans.run()) for humans in self._humans]
            yield
            for humans in self._humans:
                humans.is_over = True
            await asyncio.wait(at_work)
            self._load.is_over = True
        self.seconds = time.monotonic() - self._began

    async def _decided(self, calls):
        while self._calls.decided < calls:
            await asyncio.sleep(0.05)
