"""The supervisor: it holds the ports, the catalogue and the jobs, and answers only on the metrics listener."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gateway import app, listeners, metrics
from gateway.catalogue.model import Config
from gateway.workers import totals
from gateway.workers.slot import Slot

_SHARED = ("agents", "admin")


@dataclass(slots=True)
class Supervisor:
    gateway: app.Running
    slots: list[Slot] = field(default_factory=list)

    async def is_ready(self) -> bool:
        """Every slot counts, since each is dealt its share of new connections whether or not it answers."""
        answering = bool(self.slots) and all(slot.is_answering for slot in self.slots)
        return answering and await self.gateway.is_ready()

    async def reload(self, path: Path) -> None:
        await self.gateway.reload(path, self._all_caught_up)

    async def drain(self) -> None:
        self.gateway.draining = True
        await asyncio.gather(*(slot.drain() for slot in self.slots))

    async def _all_caught_up(self) -> None:
        for slot in self.slots:
            await slot.caught_up()


@asynccontextmanager
async def running(config: Config, store: app.Storage, workers: int) -> AsyncIterator[Supervisor]:
    """Serves for as long as this lasts, and then drains."""
    async with AsyncExitStack() as stack:
        sockets = {
            name: stack.enter_context(listeners.bind(name, address, shared=name in _SHARED))
            for name, address in config.settings.listen
        }
        folder = stack.enter_context(totals.private_folder())
        gateway = await stack.enter_async_context(app.tending(config, store, sockets))
        supervisor = Supervisor(gateway)
        series = totals.Totals(metrics.REGISTRY, folder)
        await stack.enter_async_context(app.monitored(sockets, supervisor.is_ready, series))

        stack.push_async_callback(supervisor.drain)
        for number in range(workers):
            own = {name: listeners.another_like(sockets[name]) if number else sockets[name] for name in _SHARED}
            supervisor.slots.append(Slot(number, own, gateway, folder))
        for slot in supervisor.slots:
            await slot.started()
        listeners.announce(sockets)
        yield supervisor
