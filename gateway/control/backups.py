"""Backing an installation up, and restoring it without the authority that may have been withdrawn since."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from gateway.catalogue.model import Settings
from gateway.store import database, migrate, snapshots, trail, withdrawal, workloads
from gateway.store.backup_file import BackupFile
from gateway.store.database import Connection, DatabaseProblem
from gateway.store.seal_files import KeptSeals, Keys
from gateway.store.snapshots import Snapshot
from gateway.store.trail import HOST


class Kept(StrEnum):
    """What still works after a restore."""

    NOTHING = "nothing"
    PASSWORDS = "passwords"  # and passkeys
    EVERYTHING = "everything"


@dataclass(frozen=True, slots=True)
class Restored:
    taken_at: datetime
    organizations: list[str]
    kept: Kept
    withdrawn: dict[str, int]


async def back_up(settings: Settings, url: str, file: BackupFile) -> Snapshot:
    # The seals before the rows, or a newer one would look like a tail that was cut. The keys after, so that they
    # include any that sealed a row.
    file.add_files("seals", KeptSeals.of(settings.state_dir).files())
    snapshot = await snapshots.take(url, file.rows)
    file.add_files("keys", Keys(settings.keys_dir).files())
    file.add_snapshot(snapshot)
    return snapshot


def require_restorable(settings: Settings, file: BackupFile, kept: Kept) -> None:
    """All that can be told without a database. Raises DatabaseProblem."""
    snapshot = file.snapshot()
    migrate.require_known(snapshot.migrations, "The backup")
    if not snapshot.was_at_rest and kept is Kept.EVERYTHING:
        raise DatabaseProblem(
            "A gateway was running during this backup, so access may have been withdrawn after it. "
            "Stop every gateway and back up again, or drop --move."
        )
    Keys(settings.keys_dir).require_room_for(file.files("keys"))
    KeptSeals.of(settings.state_dir).require_room_for(file.files("seals"))


async def restore(settings: Settings, url: str, file: BackupFile, kept: Kept) -> Restored:
    """In one transaction, so that no gateway ever sees the old authority."""
    snapshot, totals = file.snapshot(), Counter[str]()
    async with snapshots.loading(url, snapshot, file.rows) as tx:
        everyone = await withdrawal.organizations(tx)
        for organization in everyone:
            await database.enter(tx, organization.id)
            withdrawn = {} if kept is Kept.EVERYTHING else await _withdraw(tx, snapshot, kept)
            await trail.record_event(
                tx, "backup_restored", HOST, None, taken_at=snapshot.at, kept=kept, withdrawn=withdrawn
            )
            totals.update(withdrawn)
        # Before the commit: the same restore can be run again over these, but not over its rows.
        Keys(settings.keys_dir).put_back(file.files("keys"))
        KeptSeals.of(settings.state_dir).put_back(file.files("seals"))
    return Restored(snapshot.at, [organization.name for organization in everyone], kept, dict(totals))


async def _withdraw(tx: Connection, snapshot: Snapshot, kept: Kept) -> dict[str, int]:
    withdrawn = await withdrawal.of_access(tx)
    if kept is Kept.NOTHING:
        withdrawn |= await withdrawal.of_proofs(tx)
    # Revoking its credentials does not stop an agent that a JWT stands for, nor an owner from minting more.
    agents = await withdrawal.agents_at_large(tx)
    note = f"Restored from a backup of {snapshot.at:%Y-%m-%d %H:%M} UTC. It may have been stopped or narrowed since."
    for agent_id, key in agents:
        cause = await trail.record_event(tx, "agent_quarantined", HOST, agent_id, agent_key=key, note=note)
        await workloads.quarantine(tx, agent_id, cause)
    await withdrawal.of_notifications(tx)  # they are of approvals now void, or there is one for every agent
    return withdrawn | {"agents": len(agents)}
