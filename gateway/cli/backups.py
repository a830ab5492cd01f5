"""`remit backup` and `remit restore`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gateway.cli.client import output
from gateway.cli.help import Commands
from gateway.cli.host import DEFAULT_FILE, ConfigFile
from gateway.cli.terminal import AsJson, fail

if TYPE_CHECKING:
    from gateway.control.backups import Restored

app = Commands()

_WITHDRAWN = {
    "agents": "agents quarantined",
    "credentials": "credentials revoked",
    "sessions": "sessions ended",
    "approvals": "open approvals voided",
    "keys": "API tokens, sign-ins, invitations, launcher keys and directory tokens revoked",
    "passwords": "passwords cleared",
    "passkeys": "passkeys removed",
}


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, such as remit-2026-10-31.zip.")],
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Save the database, the keys and the kept seals.

    The gateway may be serving. It needs the owner's database_url, if the file has one.
    """
    import uvloop

    from gateway.app import storage
    from gateway.catalogue.load import load
    from gateway.cli import serving
    from gateway.control import backups
    from gateway.store import backup_file
    from gateway.store.seal_files import Keys

    with serving.explained():
        settings = load(config).settings
        Keys(settings.keys_dir).signer()  # before a database is started in what may be the wrong folder
        with storage(settings) as stored, backup_file.writing(file) as saved:
            snapshot = uvloop.run(backups.back_up(settings, stored.url, saved))
    records = snapshot.tables["trail"].rows
    output.done(
        {"file": str(file), "taken_at": snapshot.at.isoformat(), "records": records, "at_rest": snapshot.was_at_rest},
        as_json,
        "Saved {file}, with {records} records of the trail. It holds the signing keys, so keep it secret.",
    )


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From 'remit backup'.")],
    keep_passwords: Annotated[
        bool, typer.Option("--keep-passwords", help="And passkeys, even of people offboarded since the backup.")
    ] = False,
    move: Annotated[
        bool, typer.Option("--move", help="Withdraw nothing: no gateway has run since before the backup.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Load a backup into a new database.

    It cannot know what was revoked after the backup, so it quarantines every agent, and withdraws every
    credential, approval, token, sign-in, password and passkey.
    """
    import uvloop

    from gateway.app import storage
    from gateway.catalogue.load import load
    from gateway.cli import serving
    from gateway.control import backups
    from gateway.store import backup_file

    if move and keep_passwords:
        fail("--move keeps passwords too. Give one of the two.", 2)
    kept = backups.Kept.EVERYTHING if move else backups.Kept.PASSWORDS if keep_passwords else backups.Kept.NOTHING
    with serving.explained(), backup_file.reading(file) as saved:
        settings = load(config).settings
        backups.require_restorable(settings, saved, kept)
        with storage(settings) as stored:
            restored = uvloop.run(backups.restore(settings, stored.url, saved, kept))
    if as_json:
        output.print_json(asdict(restored) | {"taken_at": restored.taken_at.isoformat()})
    else:
        typer.echo("\n".join(_account_of(restored)))


def _account_of(restored: Restored) -> list[str]:
    names = ", ".join(restored.organizations) or "no organization"
    done = f"Restored {names} as of {restored.taken_at:%Y-%m-%d %H:%M:%S} UTC, and recorded that in the trail."
    if not restored.withdrawn:
        return [done, "Nothing was withdrawn. Never start a gateway on the old database again."]
    if "passwords" in restored.withdrawn:
        way_in = "Next: run 'remit restore-admin --email EMAIL' for each organization, then 'remit serve'."
    else:
        way_in = "Anyone offboarded since then can sign in. Keep the admin listener private for now."
    return [
        done,
        "Whatever was revoked, spent or narrowed after that is forgotten. So, to be safe:",
        *(f"{count:>7} {_WITHDRAWN[what]}" for what, count in restored.withdrawn.items()),
        way_in,
        "Repeat each later offboarding, demotion and revocation before you let people in and lift quarantines.",
    ]
