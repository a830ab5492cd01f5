"""What the host's commands do, once the server's code has been imported."""

import asyncio
import shutil
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
import uvloop
from pydantic import TypeAdapter, ValidationError

from gateway import app, logs
from gateway.admin.values import Email, OrganizationName
from gateway.assets import CONFIG
from gateway.catalogue.load import load
from gateway.catalogue.model import Config
from gateway.catalogue.problems import InvalidFile
from gateway.cli.terminal import fail
from gateway.control import host, passwords
from gateway.control.errors import Declined
from gateway.listeners import CannotListen
from gateway.store import housekeeping, migrate, organizations
from gateway.store.database import Database, DatabaseProblem, Unavailable, open_database
from gateway.store.seal_files import Keys
from gateway.workers import supervisor, tune_garbage_collection
from gateway.workers.slot import CannotStart


@contextmanager
def explained() -> Iterator[None]:
    """Ends with a sentence and status 1, not a traceback, for whatever the operator can mend."""
    # Unwinding, rather than dying on the spot, is what stops the embedded database.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        yield
    except (InvalidFile, DatabaseProblem, Declined, CannotListen, CannotStart) as problem:
        fail(problem)
    except Unavailable as outage:
        fail(f"The database stopped answering ({outage}). Try again.")


def checked_names(email: str, organization: str) -> tuple[str, str]:
    try:
        email = TypeAdapter[str](Email).validate_python(email.strip())
    except ValidationError:
        fail("The admin must be named by an e-mail address, such as you@example.com.")
    try:
        return email, TypeAdapter[str](OrganizationName).validate_python(organization.lower())
    except ValidationError:
        fail("An organization's name is made of letters, digits, - and _.")


def with_database[T](config: Config, work: Callable[[Database], Awaitable[T]]) -> T:
    async def connected(url: str) -> T:
        async with open_database((await migrate.prepare(url)).service, size=2, share=2) as database:
            await housekeeping.extend_trail(database)
            return await work(database)

    with app.storage(config.settings) as storage:
        return uvloop.run(connected(storage.url))


def found(path: Path, organization: str, email: str, password: str) -> tuple[host.Founded, str]:
    passwords.require_long_enough(password)
    if not path.exists():
        try:
            shutil.copyfile(CONFIG / "starter.yaml", path)
        except OSError as error:
            fail(f"Cannot write {path}: {error.strerror}.")
    config = load(path)
    if not config.settings.database_url:  # otherwise this may not be the machine that will serve
        Keys(config.settings.keys_dir).prepare()

    async def work(database: Database) -> host.Founded:
        founded = await host.found_organization(database, organization, email, password)
        unowned = [upstream.if_unowned for upstream in config.upstreams.values() if upstream.organization is None]
        if unowned and len(await organizations.everyone(database)) > 1:
            typer.echo(f"Mend this before the next 'remit serve' or reload:\n{InvalidFile(*unowned)}", err=True)
        return founded

    return with_database(config, work), config.settings.admin_url()


def restore_admin(path: Path, organization: str, email: str, password: str) -> tuple[host.Founded, str]:
    config = load(path)
    restored = with_database(config, lambda database: host.restore_admin(database, organization, email, password))
    return restored, config.settings.admin_url()


def apply_migrations(path: Path, wants_url: bool) -> tuple[list[str], str]:
    settings = load(path).settings
    if wants_url and not settings.database_url:
        fail("The embedded database has no URL. Set database_url in the file first.")
    with app.storage(settings) as storage:
        prepared = uvloop.run(migrate.prepare(storage.url))
    return prepared.applied, migrate.url_of(prepared.service)


def serve(path: Path, workers: int) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    logs.to_standard_error()
    config = load(path)
    with app.storage(config.settings) as storage:
        uvloop.run(_serve(path, config, storage, workers))


async def _serve(path: Path, config: Config, storage: app.Storage, workers: int) -> None:
    signals = received(signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    # Even one worker is a process of its own, so that sealing, signals and scrapes take none of its time.
    async with supervisor.running(config, storage, workers) as gateway:
        tune_garbage_collection()
        while await signals.get() == signal.SIGHUP:
            await gateway.reload(path)
        logs.info("draining")


def received(*wanted: signal.Signals) -> asyncio.Queue[signal.Signals]:
    signals = asyncio.Queue[signal.Signals]()
    for number in wanted:
        asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
    return signals
