"""An MCP server of one era that costs next to nothing. It answers in JSON, and has one tool."""

import asyncio
import secrets
import sys

import msgspec
import uvloop

from benchmarks.upstream import BODY, Answering, json_reply
from gateway.core.mcp.wire import LEGACY_VERSIONS, MODERN_VERSION, Code, Envelope

TOOL = "lookup"
ANSWER = "looked-up"  # only a real result holds this

_RESULTS = {
    "tools/list": {"tools": [{"name": TOOL, "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": f"{ANSWER} {BODY.decode()}"}], "isError": False},
}
_SERVER = {"capabilities": {"tools": {}}, "serverInfo": {"name": "benchmark", "version": "1"}}
_MODERN = _RESULTS | {"server/discover": {"supportedVersions": [MODERN_VERSION], **_SERVER}}
RESULTS = {
    "modern": {method: result | {"resultType": "complete"} for method, result in _MODERN.items()},
    "legacy": _RESULTS | {"initialize": {"protocolVersion": LEGACY_VERSIONS[0], **_SERVER}},
}
_ACCEPTED = b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n"
_NOT_ALLOWED = b"HTTP/1.1 405 Method Not Allowed\r\nContent-Length: 0\r\n\r\n"
_read = msgspec.json.Decoder(Envelope).decode


class AnsweringMcp(Answering):
    def __init__(self, results):
        self.results, self.body = results, b""

    def keep(self, piece):
        self.body += piece

    def reply(self):
        body, self.body = self.body, b""
        if not body:  # a GET stream, or the DELETE of a session
            return _NOT_ALLOWED
        message = _read(body)
        if message.id is None:
            return _ACCEPTED
        result = self.results.get(message.method)
        answer = {"result": result} if result else {"error": {"code": Code.METHOD_NOT_FOUND, "message": "Not found"}}
        session = b"Mcp-Session-Id: %b\r\n" % secrets.token_hex().encode() if message.method == "initialize" else b""
        return json_reply(msgspec.json.encode({"jsonrpc": "2.0", "id": message.id, **answer}), session)


async def main(port, era):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: AnsweringMcp(RESULTS[era]), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), sys.argv[2]))
