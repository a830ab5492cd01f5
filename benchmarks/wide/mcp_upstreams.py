"""Two more forms of the modern MCP upstream. With a port, it never answers a call; with none, it speaks stdio."""

import asyncio
import sys

import msgspec
import uvloop

from benchmarks.mcp_upstream import RESULTS, AnsweringMcp
from gateway.core.mcp.wire import CALL_TOOL


class Stalling(AnsweringMcp):
    def reply(self):
        return b"" if CALL_TOOL.encode() in self.body else super().reply()


async def stall(port):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Stalling(RESULTS["modern"]), "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


def answer_lines():
    for message in map(msgspec.json.decode, sys.stdin.buffer):
        if "id" in message:
            answer = {"jsonrpc": "2.0", "id": message["id"], "result": RESULTS["modern"][message["method"]]}
            sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    if sys.argv[1:]:
        uvloop.run(stall(int(sys.argv[1])))
    else:
        answer_lines()
