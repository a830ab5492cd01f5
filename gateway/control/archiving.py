"""Moving old months of the trail from the database into files, so that both still verify."""

import hashlib
import os
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from gateway.control import exports
from gateway.control.errors import Conflict, Invalid
from gateway.control.exports import Export
from gateway.control.sealing import Sealer
from gateway.core.seals import documents
from gateway.core.seals.documents import Archived
from gateway.core.seals.verifier import Verifier
from gateway.store import archives, organizations, seals, trail_order
from gateway.store.database import Database
from gateway.store.organizations import Organization
from gateway.store.private_files import sync_folder
from gateway.store.seal_files import file_name_for

# An outcome is filed under its call's month, and a call may outlast that month.
_SETTLING = timedelta(days=1)


@dataclass(frozen=True, slots=True)
class Saved:
    export: Export
    path: Path
    sha256: str
    problems: int


async def archive(
    sealer: Sealer, owner: Database, before: datetime, folder: Path, *, despite_problems: bool
) -> tuple[list[str], list[Path]]:
    """The months that were dropped, and the files that hold them: one for each organization."""
    async with owner.connection() as connection:
        now = await trail_order.now(connection)
        months = [month for month in await archives.months(connection) if month < f"{before:%Y-%m}"]
    if before > now - _SETTLING:
        latest = f"{now - _SETTLING:%Y-%m}"
        raise Invalid("too_recent", f"A month can be archived from a day after its end. Try --before {latest}.")
    if not months:
        return [], []

    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = []
    for organization in await organizations.everyone(sealer.database):
        await _require_own_keys(sealer, organization)
        path = folder / f"{file_name_for(organization.name)}-before-{before:%Y-%m}-at-{now:%Y%m%dT%H%M%S.%f}.jsonl"
        files.append(await _save(await exports.for_host(sealer, organization, before), path))
        if files[-1].problems and not despite_problems:
            mend = f"See 'remit trail verify {path}'. To archive it as it is, add --despite-problems."
            raise Conflict(
                "not_verified", f"The trail of {organization.name} does not verify. Nothing was dropped.\n{mend}"
            )
    sync_folder(folder)

    last_seqs = {saved.export.header.body.organization: saved.export.last_seq for saved in files}
    for month in months:
        statements = [documents.sign(_statement(saved, month, now), sealer.keys.signer()) for saved in files]
        await archives.drop(owner, month, statements, last_seqs)
    return months, [saved.path for saved in files]


async def _require_own_keys(sealer: Sealer, organization: Organization) -> None:
    """Archiving seals, and a seal by a key that the gateways do not know would spoil the chain for good."""
    async with sealer.database.transaction(organization.id) as tx:
        newest = await seals.newest(tx)
    if newest and not sealer.own(organization.id, newest):
        why = f"No key in {sealer.keys.folder} made the newest seal of {organization.name}. Nothing was dropped."
        raise Conflict("not_verified", f"{why}\nSet keys_dir to the gateway's keys, or see 'remit trail verify'.")


async def _save(export: Export, path: Path) -> Saved:
    """What is verified is what the disk gives back."""
    with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        async for piece in export.as_json_lines():
            file.write(piece)
        file.flush()
        os.fsync(file.fileno())
        file.seek(0)
        problems = sum(1 for _ in Verifier(file.readline(), export.header.body.keys).problems(file))
        file.seek(0)
        return Saved(export, path, hashlib.file_digest(file, "sha256").hexdigest(), problems)


def _statement(saved: Saved, month: str, now: datetime) -> Archived:
    header = saved.export.header.body
    return Archived(
        organization=header.organization,
        at=now,
        month=month,
        last_seal=header.last.number,
        file=saved.path.name,
        file_sha256=saved.sha256,
        problems=saved.problems,
    )
