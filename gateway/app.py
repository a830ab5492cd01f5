"""Wiring: one gateway, from its file and its database to its three listeners."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from gateway import logs, metrics
from gateway.admin import app as admin
from gateway.admin import monitoring
from gateway.admin.context import Context
from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue, Config, LiveCatalogue, Settings
from gateway.catalogue.problems import InvalidFile
from gateway.catalogue.values import Address
from gateway.control import host
from gateway.control.actor import Control
from gateway.gate.gate import Gate
from gateway.jobs import every, upkeep
from gateway.jobs.notifier import Notifier
from gateway.proxy.incoming import Site
from gateway.proxy.listener import Listener
from gateway.proxy.server import Proxy
from gateway.store import housekeeping, migrate, organizations
from gateway.store.database import Database, Unavailable, open_database
from gateway.store.embedded import EmbeddedPostgres
from gateway.store.organizations import Organization

DRAIN_SECONDS = 25
_IDLE_CONNECTION_SECONDS = 75


class CannotListen(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Storage:
    url: str = field(repr=False)
    revive: Callable[[], None] | None = None


@contextmanager
def storage(settings: Settings) -> Iterator[Storage]:
    """The file's database, or else the embedded one, running for as long as this lasts."""
    if settings.database_url:
        yield Storage(settings.database_url)
    else:
        with EmbeddedPostgres(settings.state_dir) as embedded:
            yield Storage(embedded.url, embedded.revive)


@dataclass(slots=True)
class Running:
    agents_url: str
    admin_url: str
    ports: dict[str, int]
    settings: Settings
    database: Database
    catalogue: LiveCatalogue
    notifier: Notifier
    _reloading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def reload(self, path: Path) -> None:
        """A bad file keeps the old catalogue."""
        async with self._reloading:
            try:
                config = await asyncio.to_thread(load, path)
                everyone = await organizations.everyone(self.database)
                self.catalogue.current = await _recorded_catalogue(config, self.database, everyone)
                self.notifier.use(config.destinations, everyone)
            except (InvalidFile, Unavailable) as failure:
                metrics.reload_failures.inc()
                logs.warning("catalogue_kept", problems=str(failure).splitlines())
                return
            logs.info("catalogue_loaded", upstreams=len(config.upstreams))
            if config.settings != self.settings:
                logs.warning("restart_needed", why="only upstreams, their tools and notify are reloaded")


@asynccontextmanager
async def running(config: Config, store: Storage) -> AsyncIterator[Running]:
    """Serves for as long as this lasts, and then drains."""
    settings = config.settings
    async with AsyncExitStack() as stack:
        sockets = {name: stack.enter_context(_bind(name, address)) for name, address in settings.listen}
        ports = {name: bound.getsockname()[1] for name, bound in sockets.items()}
        agents_url, admin_url = settings.agents_url(ports["agents"]), settings.admin_url(ports["admin"])

        # Two pools, so that no flood of calls can keep a human from the kill switch.
        login = (await migrate.prepare(store.url)).service
        for_calls = await stack.enter_async_context(open_database(login, size=16, share=4))
        for_humans = await stack.enter_async_context(open_database(login, size=8, share=4))
        await housekeeping.extend_trail(for_humans)
        everyone = await organizations.everyone(for_humans)
        catalogue = LiveCatalogue(await _recorded_catalogue(config, for_humans, everyone))

        jobs = upkeep.jobs(for_humans)
        if store.revive:
            jobs.append(every(1, partial(asyncio.to_thread, store.revive), "revive_embedded_database"))
        for job in jobs:
            stack.callback(asyncio.create_task(job).cancel)
        notifier = await stack.enter_async_context(Notifier(for_humans, admin_url).running())
        notifier.use(config.destinations, everyone)
        gate = await stack.enter_async_context(Gate(for_calls, catalogue).running())

        draining = asyncio.Event()

        async def is_ready() -> bool:
            return not draining.is_set() and await for_humans.is_up()

        context = Context(Control(for_humans, catalogue, admin_url), admin_url, agents_url, settings.trusted_proxies)
        proxy = Proxy(gate, Site(agents_url, bool(settings.public_url.agents), admin_url, settings.trusted_proxies))
        # No access log: it would hold queries. Stopped in the reverse of this order.
        options: dict[str, Any] = {
            "access_log": None,
            "keepalive_timeout": _IDLE_CONNECTION_SECONDS,
            "auto_decompress": False,
        }
        runners: dict[str, web.AppRunner | web.ServerRunner] = {
            "metrics": web.AppRunner(monitoring.create(is_ready), **options),
            "admin": web.AppRunner(admin.create(context), **options),
            "agents": web.ServerRunner(Listener(proxy.handle, **options), shutdown_timeout=DRAIN_SECONDS),
        }
        for name, runner in runners.items():
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.SockSite(runner, sockets[name], backlog=1024).start()
        stack.callback(gate.watch.release_waiters)
        stack.callback(draining.set)

        logs.info("listening", **{name: ":".join(map(str, bound.getsockname()[:2])) for name, bound in sockets.items()})
        yield Running(agents_url, admin_url, ports, settings, for_humans, catalogue, notifier)


async def _recorded_catalogue(config: Config, database: Database, everyone: list[Organization]) -> Catalogue:
    catalogue = Catalogue(config.upstreams, [organization.name for organization in everyone])
    await host.record_catalogue(database, catalogue, everyone)
    return catalogue


def _bind(name: str, address: Address) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        return socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        where, why = f"{address.host}:{address.port}", str(error.strerror).partition(" (while")[0]
        raise CannotListen(f"Cannot listen on {where} ({why}). Set listen.{name} in the file.") from None
