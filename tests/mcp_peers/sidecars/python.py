"""Drives whichever Python SDK is installed, for `clients.py`."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.types import ElicitResult


def on_the_wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def described(error):
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    rpc, response = getattr(error, "error", None), getattr(error, "response", None)
    return {
        "message": f"{type(error).__name__}: {error}",
        "code": getattr(rpc, "code", None),
        "data": getattr(rpc, "data", None),
        "status": getattr(response, "status_code", None),
    }


@asynccontextmanager
async def open_version_1(url, token, callbacks, **_):
    import httpx
    from mcp.client.streamable_http import streamable_http_client

    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with (
        httpx.AsyncClient(headers=headers, timeout=300) as http,
        streamable_http_client(url, http_client=http) as (incoming, outgoing, _),
        mcp.ClientSession(incoming, outgoing, **callbacks) as session,
    ):
        opened = await session.initialize()
        yield session, opened.protocolVersion, opened.capabilities


@asynccontextmanager
async def open_version_2(url, token, callbacks, client, level, **_):
    from mcp.client.oauth import BearerAuth

    mode = "legacy" if client == "python-legacy" else "auto"
    auth = BearerAuth(token) if token else None
    async with mcp.Client(url, mode=mode, auth=auth, cache=None, log_level=level, **callbacks) as session:
        yield session, session.protocol_version, session.server_capabilities


class Driver:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.unanswered, self.tasks = set(), {}

    def send(self, **message):
        self.unanswered.discard(message.get("id"))
        self.writer.write(json.dumps(message).encode() + b"\n")

    async def orders(self):
        async for line in self.reader:
            order = json.loads(line)
            if "id" in order:
                self.unanswered.add(order["id"])
            yield order

    async def run(self):
        orders = self.orders()
        try:
            await self.hold_session(await anext(orders), orders)
        except Exception as error:  # an SDK may take its whole session down with one call
            for number in list(self.unanswered):
                self.send(id=number, error=described(error))
            async for order in self.orders():
                if "id" in order:
                    self.send(id=order["id"], error=described(error))
        finally:
            self.writer.close()

    async def hold_session(self, opening, orders):
        client, answer = opening["with"]["client"], opening["with"]["answer"]

        async def log(params):
            self.send(event="logs", params=on_the_wire(params))

        async def elicit(context, params):
            self.send(event="elicitations", params=on_the_wire(params))
            return ElicitResult(action=answer["action"]) if params.mode == "url" else ElicitResult(**answer)

        callbacks = {"logging_callback": log, "elicitation_callback": elicit if answer else None}
        open_session = open_version_1 if client == "python-1" else open_version_2
        async with open_session(**opening["with"], callbacks=callbacks) as (session, version, capabilities):
            self.send(id=opening["id"], result={"version": version, "capabilities": on_the_wire(capabilities)})
            try:
                async for order in orders:
                    if "cancel" in order:
                        self.tasks[order["cancel"]].cancel()
                    else:
                        self.tasks[order["id"]] = asyncio.create_task(self.obey(session, order))
            finally:
                for task in self.tasks.values():
                    task.cancel()

    async def obey(self, session, order):
        async def progress(progress, total, message):
            params = {"progress": progress, "total": total, "message": message}
            self.send(event="progress", params={key: value for key, value in params.items() if value is not None})

        actions = {
            "list_tools": session.list_tools,
            "call": lambda **call: session.call_tool(**call, progress_callback=progress),
            "read_resource": session.read_resource,
            "get_prompt": session.get_prompt,
            "set_log_level": session.set_logging_level,
        }
        try:
            self.send(id=order["id"], result=on_the_wire(await actions[order["do"]](**order["with"])))
        except Exception as error:
            self.send(id=order["id"], error=described(error))


async def main():
    server = await asyncio.start_server(lambda *streams: Driver(*streams).run(), "127.0.0.1", 0, limit=2**26)
    print(f"Listening at 127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)  # it ends with the tests, however they end


asyncio.run(main())
