"""The gauges that follow the database and the file. A scrape only reads them, and so costs the database nothing."""

from gateway import metrics
from gateway.catalogue.destinations import Destinations
from gateway.catalogue.model import Catalogue
from gateway.store import housekeeping, organizations
from gateway.store.database import Database, Unavailable
from gateway.store.organizations import Organization


class Gauges:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._destinations = Destinations()

    def use(self, catalogue: Catalogue, destinations: Destinations, everyone: list[Organization]) -> None:
        """Once a file has been loaded."""
        self._destinations = destinations
        metrics.catalogue_stale.set(0)
        metrics.catalogue.clear()
        for organization in everyone:
            metrics.catalogue.labels(organization.name, catalogue.version(organization.name)).set(1)
        # To Prometheus a series that is born at 1 has not risen, and an upstream's first errors would go unseen.
        for upstream in catalogue.upstreams:
            for cause in metrics.UpstreamError:
                metrics.upstream_errors.labels(upstream, cause)

    async def refresh(self) -> None:
        try:
            backlog, outbox_lag = await housekeeping.backlog(self._database), await self._outbox_lag()
        except Unavailable:
            metrics.database_up.set(0)
            raise
        metrics.database_up.set(1)
        metrics.approvals_pending.set(backlog.approvals_pending)
        metrics.approvals_oldest_seconds.set(backlog.oldest_approval_seconds)
        metrics.agents_quarantined.set(backlog.agents_quarantined)
        metrics.outbox_lag_seconds.set(outbox_lag)

    async def _outbox_lag(self) -> float:
        """Only for this file's destinations: what has nowhere to go is not late."""
        listed, lag = self._destinations.by_organization, 0.0
        for organization in await organizations.everyone(self._database) if any(listed.values()) else ():
            if fingerprints := [destination.fingerprint for destination in listed.get(organization.name, ())]:
                async with self._database.transaction(organization.id) as tx:
                    lag = max(lag, await housekeeping.oldest_unsent_seconds(tx, fingerprints))
        return lag
