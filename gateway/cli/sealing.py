"""The `remit trail` commands that run on the host: the signing keys, and archiving."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli.client import output
from gateway.cli.client.trail_export import span
from gateway.cli.help import Commands
from gateway.cli.host import DEFAULT_FILE, ConfigFile
from gateway.cli.terminal import AsJson, fail

app = Commands()


def _month(text: str) -> datetime:
    first, _ = span(text)
    if first != first.replace(day=1, hour=0, minute=0, second=0, microsecond=0) or first.utcoffset():
        raise typer.BadParameter("expected a month, such as 2026-10")
    return first


@app.command()
def keys(as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> None:
    """List the public keys that seal the trail, on the host."""
    current, *retired = _trusted_keys(config, rotate=False)
    listed = [{"key": current, "state": "signing"}, *({"key": key, "state": "retired"} for key in retired)]
    output.print_json(listed) if as_json else typer.echo("\n".join("\t".join(row.values()) for row in listed))


@app.command()
def rotate_key(as_json: AsJson = False, config: ConfigFile = DEFAULT_FILE) -> None:
    """Seal with a new key from now on, on the host.

    It needs no restart. What the old key signed stays trusted.
    """
    current, *_ = _trusted_keys(config, rotate=True)
    output.done({"key": current}, as_json, "Seals are now signed by {key}. Give it to whoever pins your keys.")


def _trusted_keys(config: Path, *, rotate: bool) -> list[str]:
    from gateway.catalogue.load import load
    from gateway.cli import serving
    from gateway.store.seal_files import Keys

    with serving.explained():
        on_disk = Keys(load(config).settings.keys_dir)
        if rotate:
            on_disk.rotate()
        return on_disk.trusted()


@app.command()
def archive(
    before: Annotated[datetime, typer.Option(parser=_month, metavar="MONTH", help="The first to keep, as in 2026-10.")],
    into: Annotated[Path, typer.Option(metavar="DIR", help="Gets a file for each organization.")],
    despite_problems: Annotated[
        bool, typer.Option("--despite-problems", help="Even if the trail does not verify. That stays on record.")
    ] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_FILE,
) -> None:
    """Move old months from the database to files, on the host.

    It needs the owner's database_url. The files and the rest of the trail both still verify.
    """
    import uvloop

    from gateway.app import pool_for_humans, storage
    from gateway.catalogue.load import load
    from gateway.cli import serving
    from gateway.control import archiving
    from gateway.control.sealing import Sealer
    from gateway.store import archives, migrate
    from gateway.store.seal_files import Keys

    async def run(url: str) -> tuple[list[str], list[Path]]:
        login = (await migrate.prepare(url)).service
        async with pool_for_humans(login) as database, archives.as_owner(url) as owner:
            sealer = Sealer(database, settings)
            try:
                return await archiving.archive(sealer, owner, before, into, despite_problems=despite_problems)
            except OSError as error:
                fail(f"Cannot write to {into}: {error.strerror}. Nothing was dropped.")

    with serving.explained():
        settings = load(config).settings
        Keys(settings.keys_dir).signer()  # before a database is started in what may be the wrong folder
        with storage(settings) as stored:
            months, files = uvloop.run(run(stored.url))
    if as_json:
        output.print_json({"months": months, "files": list(map(str, files))})
    elif months:
        typer.echo("\n  ".join([f"Archived {', '.join(months)}. These are now the only copies:", *map(str, files)]))
    else:
        typer.echo(f"The database holds no month before {before:%Y-%m}.")
