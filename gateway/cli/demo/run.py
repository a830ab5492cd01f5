"""Sets the demo up, plays it, and leaves nothing behind."""

import asyncio
import logging
import os
import secrets
import shutil
import signal
import socket
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

import typer
import uvloop
from aiohttp import web

from gateway import app, logs
from gateway.assets import CONFIG
from gateway.catalogue.load import load
from gateway.catalogue.model import DEFAULT_ORGANIZATION, Config
from gateway.cli.demo import crm, script
from gateway.cli.serving import received
from gateway.control import host

_EMAIL = "you@example.com"


def run() -> None:
    logs.to_standard_error(logging.WARNING)
    typer.echo("Starting a throwaway gateway, with a PostgreSQL of its own ...")
    with (
        tempfile.TemporaryDirectory(prefix="remit-demo-") as folder,
        socket.create_server(("127.0.0.1", 0)) as crm_socket,
    ):
        crm_secret = secrets.token_urlsafe()
        os.environ.update(CRM_URL=f"http://127.0.0.1:{crm_socket.getsockname()[1]}", CRM_TOKEN=crm_secret)
        config = load(Path(shutil.copy(CONFIG / "demo.yaml", folder)))
        with app.storage(config.settings) as storage:
            uvloop.run(_until_stopped(config, storage, crm_socket, crm.create(crm_secret)))


async def _until_stopped(
    config: Config, storage: app.Storage, crm_socket: socket.socket, sample: web.Application
) -> None:
    signals = received(signal.SIGHUP, signal.SIGINT, signal.SIGTERM)
    async with AsyncExitStack() as stack:
        upstream = web.AppRunner(sample)
        await upstream.setup()
        stack.push_async_callback(upstream.cleanup)
        await web.SockSite(upstream, crm_socket).start()
        gateway = await stack.enter_async_context(app.running(config, storage))
        async with asyncio.TaskGroup() as tasks:
            show = tasks.create_task(_show(gateway))
            await signals.get()
            show.cancel()


async def _show(gateway: app.Running) -> None:
    password = secrets.token_hex(8)
    founded = await host.found_organization(gateway.database, DEFAULT_ORGANIZATION, _EMAIL, password)
    typer.secho(f"\nSign in at  {gateway.admin_url}/\nE-mail      {_EMAIL}\nPassword    {password}", bold=True)
    await script.play(gateway.agents_url, gateway.admin_url, founded.token, password)
    typer.echo(
        "\nEach of those decisions was committed to the trail before anything was forwarded. To read them:\n\n"
        f"  curl -H 'Authorization: Bearer {founded.token}' {gateway.admin_url}/api/v1/decisions\n\n"
        "Press Ctrl-C to stop the demo and delete its data."
    )
