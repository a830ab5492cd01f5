"""Wiring: one gateway, from its file and its database to its three listeners."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from aiohttp import web
from prometheus_client.registry import Collector

from gateway import listeners, logs, metrics
from gateway.admin import app as admin
from gateway.admin import monitoring
from gateway.admin.context import Context
from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue, Config, LiveCatalogue, Settings
from gateway.catalogue.problems import InvalidFile
from gateway.control import host
from gateway.control.actor import Control
from gateway.control.sealing import Sealer
from gateway.gate.gate import Gate
from gateway.gate.personal import PersonalAgents
from gateway.jobs import every, seals, upkeep
from gateway.jobs.gauges import Gauges
from gateway.jobs.notifier import Notifier
from gateway.jobs.signals.watcher import Watcher
from gateway.limits import descriptors
from gateway.limits.door import Terms
from gateway.limits.shedding import Limit
from gateway.listeners import Sockets
from gateway.mcp import server as mcp
from gateway.proxy import listener as agents_listener
from gateway.proxy.incoming import Site
from gateway.proxy.server import Proxy
from gateway.proxy.well_known import WellKnown
from gateway.store import housekeeping, migrate, organizations
from gateway.store.database import Database, Login, Unavailable, open_database
from gateway.store.embedded import EmbeddedPostgres
from gateway.store.organizations import Organization

DRAIN_SECONDS = 25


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
    login: Login
    database: Database
    catalogue: LiveCatalogue
    notifier: Notifier
    gauges: Gauges
    watcher: Watcher
    draining: bool = False
    _reloading: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def is_ready(self) -> bool:
        return not self.draining and await self.database.is_up()

    async def reload(self, path: Path, spread: Callable[[], Awaitable[None]] | None = None) -> None:
        """A bad file keeps the old catalogue. `spread` returns once other processes have the new one."""
        async with self._reloading:
            try:
                config = await asyncio.to_thread(load, path)
                # A listener speaks TLS until a restart, so it keeps a certificate that has left the file.
                config = replace(config, certificates={**self.catalogue.current.certificates, **config.certificates})
                everyone = await organizations.everyone(self.database)
                self.catalogue.current = await _recorded_catalogue(config, self.database, everyone)
                self.notifier.use(config.destinations, everyone)
                self.watcher.expected = config.expectations
                self.gauges.use(self.catalogue.current, config.destinations, everyone)
            except (InvalidFile, Unavailable) as failure:
                metrics.reload_failures.inc()
                metrics.catalogue_stale.set(1)
                logs.warning("catalogue_kept", problems=str(failure).splitlines())
                return
            if spread:
                await spread()
            logs.info("catalogue_loaded", upstreams=len(config.upstreams))
            if config.settings != self.settings:
                logs.warning(
                    "restart_needed", why="only upstreams, identity, notify, signals and certificates are reloaded"
                )


@asynccontextmanager
async def running(config: Config, store: Storage) -> AsyncIterator[Running]:
    """Serves in this one process for as long as this lasts, and then drains."""
    async with AsyncExitStack() as stack:
        sockets = {name: stack.enter_context(listeners.bind(name, address)) for name, address in config.settings.listen}
        gateway = await stack.enter_async_context(tending(config, store, sockets))
        await stack.enter_async_context(monitored(sockets, gateway.is_ready, metrics.REGISTRY))
        await stack.enter_async_context(
            answering(config.settings, gateway.login, gateway.database, gateway.catalogue, sockets)
        )
        listeners.announce(sockets)
        try:
            yield gateway
        finally:
            gateway.draining = True


@asynccontextmanager
async def tending(config: Config, store: Storage, sockets: Sockets) -> AsyncIterator[Running]:
    """What a gateway does once, however many workers it has: the schema, the catalogue and the background jobs."""
    settings, ports = config.settings, listeners.ports(sockets)
    agents_url, admin_url = settings.agents_url(ports["agents"]), settings.admin_url(ports["admin"])
    async with AsyncExitStack() as stack:
        login = (await migrate.prepare(store.url)).service
        for_humans = await stack.enter_async_context(pool_for_humans(login))
        sealer = Sealer(for_humans, settings)
        sealer.prepare()
        stack.push_async_callback(seals.seal_at_shutdown, sealer)
        await housekeeping.extend_trail(for_humans)
        everyone = await organizations.everyone(for_humans)
        catalogue = LiveCatalogue(await _recorded_catalogue(config, for_humans, everyone))

        gauges = Gauges(for_humans)
        gauges.use(catalogue.current, config.destinations, everyone)
        jobs = upkeep.jobs(for_humans)
        jobs.append(every(1, gauges.refresh, "gauges"))
        jobs += seals.jobs(sealer)
        if store.revive:
            jobs.append(every(1, partial(asyncio.to_thread, store.revive), "revive_embedded_database"))
        for job in jobs:
            stack.callback(asyncio.create_task(job).cancel)
        notifier = await stack.enter_async_context(Notifier(for_humans, admin_url).running())
        notifier.use(config.destinations, everyone)
        watcher = await stack.enter_async_context(Watcher(for_humans, config.expectations).running())
        yield Running(agents_url, admin_url, ports, settings, login, for_humans, catalogue, notifier, gauges, watcher)


@asynccontextmanager
async def answering(
    settings: Settings, login: Login, for_humans: Database, catalogue: LiveCatalogue, sockets: Sockets
) -> AsyncIterator[None]:
    """What each worker does: it answers agents and humans, and drains at the end."""
    descriptors.raise_limit()
    ports = listeners.ports(sockets)
    agents_url, admin_url = settings.agents_url(ports["agents"]), settings.admin_url(ports["admin"])
    async with AsyncExitStack() as stack:
        for_calls = await stack.enter_async_context(open_database(login, size=16, share=4, name="calls", spares=2))
        gate = await stack.enter_async_context(Gate(for_calls, catalogue).running())
        control, sealer = Control(for_humans, catalogue, admin_url), Sealer(for_humans, settings)
        context = Context(control, admin_url, agents_url, settings.trusted_proxies, sealer)
        site = Site(agents_url, bool(settings.public_url.agents), admin_url, settings.trusted_proxies)
        well_known = WellKnown(catalogue, agents_url, settings.keys_dir)
        stack.callback(asyncio.create_task(control.providers.keep_fresh(catalogue)).cancel)
        personal = PersonalAgents(for_calls, catalogue, control.providers, f"{agents_url}/{mcp.NAME}")
        proxy = Proxy(gate, site, well_known, {mcp.NAME: mcp.McpServer(gate, personal, well_known)})
        # Stopped in the reverse of this order.
        runners: dict[str, web.AppRunner | web.ServerRunner] = {
            "admin": web.AppRunner(admin.create(context), shutdown_timeout=DRAIN_SECONDS),
            "agents": web.ServerRunner(web.Server(proxy.handle), shutdown_timeout=DRAIN_SECONDS),
        }
        terms = {
            "admin": Terms(descriptors.admin_connections(), Limit.ADMIN_CONNECTIONS),
            "agents": agents_listener.terms(),
        }
        for name, runner in runners.items():
            tls = listeners.renewing_tls(name, catalogue) if name in settings.with_tls else None
            await stack.enter_async_context(listeners.serving(runner, sockets[name], terms[name], tls))
        stack.callback(gate.watch.release_waiters)
        yield


def monitored(
    sockets: Sockets, is_ready: Callable[[], Awaitable[bool]], series: Collector
) -> AbstractAsyncContextManager[None]:
    runner = web.AppRunner(monitoring.create(is_ready, series))
    return listeners.serving(
        runner, sockets["metrics"], Terms(descriptors.METRICS_CONNECTIONS, Limit.ADMIN_CONNECTIONS)
    )


def pool_for_humans(login: Login) -> AbstractAsyncContextManager[Database]:
    """Apart from the pool for calls, so that no flood of calls can keep a human from the kill switch."""
    return open_database(login, size=8, share=4)


async def _recorded_catalogue(config: Config, database: Database, everyone: list[Organization]) -> Catalogue:
    names = [organization.name for organization in everyone]
    catalogue = Catalogue(config.upstreams, names, config.identities, config.certificates)
    for name in sorted(config.identities.keys() - {organization.name for organization in everyone}):
        problem = f"identity.{name}: there is no such organization; mend the name, or create it"
        logs.warning("identity_organization_unknown", problem=problem)
    await host.record_catalogue(database, catalogue, everyone)
    return catalogue
