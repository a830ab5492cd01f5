"""The upstream of both organizations, over HTTP and MCP. It notes each call that arrives, and can hang or drop."""

import asyncio
import time
from contextlib import asynccontextmanager, suppress

import msgspec

from benchmarks.mcp_upstream import RESULTS
from benchmarks.upstream import json_reply
from tests.faults import wire
from tests.faults.ledger import Arrival, mark_in, reply_to


class Upstream:
    def __init__(self, ledger):
        self.trouble = None  # or "hang", or "drop"
        self.troubled_a_write = asyncio.Event()
        self._ledger = ledger

    @classmethod
    @asynccontextmanager
    async def started(cls, ledger):
        self = cls(ledger)
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield self

    async def _serve(self, reader, writer):
        with suppress(*wire.BROKEN):
            while True:
                reply = self._take(message := await wire.read(reader))
                if self.trouble or writer.is_closing():
                    break
                writer.write(reply)
            if message.head.startswith("patch"):
                self.troubled_a_write.set()
            if self.trouble == "hang":
                await reader.read()
        writer.close()

    def _take(self, message):
        line = message.head.partition(" http/")[0]
        if line != "post /mcp":
            return json_reply(msgspec.json.encode({"text": self._note(message, f"{line} {message.body.decode()}")}))
        asked = message.json
        result = RESULTS["modern"].get(asked["method"], {})
        if asked["method"] == "tools/call":
            text = self._note(message, f"lookup {msgspec.json.encode(asked['params']['arguments']).decode()}")
            result = result | {"content": [{"type": "text", "text": text}]}
        return json_reply(msgspec.json.encode({"jsonrpc": "2.0", "id": asked.get("id"), "result": result}))

    def _note(self, message, request):
        """Returns the text of its reply."""
        mark, decision = mark_in(message.header("traceparent")), message.header("remit-decision")
        self._ledger.add(Arrival(mark, time.monotonic(), request, decision, message.header("remit-organization")))
        return reply_to(mark)
