"""A worker: it answers on the sockets that it inherits until SIGTERM, or until its supervisor is gone."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import uvloop

from gateway import app, logs
from gateway.catalogue.model import LiveCatalogue
from gateway.workers import tune_garbage_collection
from gateway.workers.channel import CLOSED, Briefing, Channel, open_channel


def run(descriptor: int) -> None:
    logs.to_standard_error()
    _keep_descriptors_from_children()
    try:
        with suppress(*CLOSED):
            uvloop.run(_work(socket.socket(fileno=descriptor)))
    except Exception:
        logs.exception("worker_failed")
        sys.exit(1)


def _keep_descriptors_from_children() -> None:
    """An MCP server that inherited a listener could accept connections, and the credentials in them."""
    for descriptor in (int(entry.name) for entry in Path("/dev/fd").iterdir()):
        if descriptor > sys.stderr.fileno():
            with suppress(OSError):  # the listing's own is closed by now
                os.set_inheritable(descriptor, False)


async def _work(end: socket.socket) -> None:
    async with open_channel(end) as channel:
        briefing: Briefing = await channel.receive()
        catalogue = LiveCatalogue(briefing.catalogue)
        sockets = {name: socket.socket(fileno=descriptor) for name, descriptor in briefing.descriptors.items()}
        async with (
            app.pool_for_humans(briefing.login) as for_humans,
            app.answering(briefing.settings, briefing.login, for_humans, catalogue, sockets),
        ):
            tune_garbage_collection()
            following = asyncio.create_task(_follow(channel, catalogue))
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, following.cancel)
            with suppress(asyncio.CancelledError, *CLOSED):
                await following


async def _follow(channel: Channel, catalogue: LiveCatalogue) -> None:
    while True:
        await channel.send(None)
        catalogue.current = await channel.receive() or catalogue.current
