"""Both ends of MCP with no SDK between: a client that sends anything, and a scripted upstream that remembers all.

A `msgspec.Raw` anywhere in a message goes out as written.
"""

import asyncio
import json
import secrets
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal

from aiohttp import web
from msgspec.json import encode
from multidict import CIMultiDict

from tests.support.clients import Reply, eventually

LEGACY, MODERN = "2025-11-25", "2026-07-28"
ERAS = (LEGACY, MODERN)
META = "io.modelcontextprotocol/"
EVENTS = "text/event-stream"
CALLS = ("tools/call", "prompts/get", "resources/read", "completion/complete")
QUESTION = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {"sure": {"type": "boolean"}}}}
YES = {"action": "accept", "content": {"sure": True}}


def decode(data):
    return json.loads(data, parse_float=Decimal)


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def tool(name, **more):
    return {"name": name, "description": f"The tool {name}.", "inputSchema": {"type": "object"}, **more}


def input_required(state):
    requests = {"q": {"method": "elicitation/create", "params": QUESTION}}
    return {"resultType": "input_required", "inputRequests": requests, "requestState": state}


class Answer(Reply):
    @property
    def messages(self):
        if self.headers.get("Content-Type", "").startswith(EVENTS):
            return [decode(line[5:]) for line in self.body.splitlines() if line.startswith(b"data:")]
        return [decode(self.body)]

    @property
    def result(self):
        assert "result" in self.messages[-1], self.body
        return self.messages[-1]["result"]

    @property
    def error(self):
        return self.messages[-1]["error"]

    @property
    def text(self):
        return self.result["content"][0]["text"]

    @property
    def json(self):
        """What Remit says that it decided, in the place where a refusal over HTTP has it."""
        last = self.messages[-1]
        meta = last["result"].get("_meta") if "result" in last else last["error"].get("data")
        return (meta or {}).get("remit/decision", {})

    @property
    def reason(self):
        """None unless Remit refused."""
        return self.json.get("reason")


class Stream:
    """A reply that is read as it comes."""

    def __init__(self, response):
        self.response, self.headers = response, response.headers

    async def line(self):
        return await asyncio.wait_for(self.response.content.readline(), 15)

    async def next(self):
        while not (line := await self.line()).startswith(b"data:"):
            assert line, "the stream has ended"
        return decode(line[5:])

    async def rest(self):
        return Answer(self.response.status, self.response.reason, self.headers, await self.response.content.read())


class RawClient:
    """Every request has the id 1 unless it is given another. A header given as None is left out."""

    def __init__(self, agent, era=MODERN, path="/mcp", elicits=("form",)):
        self.agent, self.era, self.path, self.session = agent, era, path, None
        self._capabilities = {"elicitation": {mode: {} for mode in elicits}} if elicits else {}

    @classmethod
    async def connected(cls, *arguments, **options):
        self = cls(*arguments, **options)
        if self.era != MODERN:
            hello = {"protocolVersion": self.era, "capabilities": self._capabilities, "clientInfo": {"name": "raw"}}
            self.session = (await self.request("initialize", hello)).headers["Mcp-Session-Id"]
        return self

    def message(self, method, params=None, id=1):
        params = dict(params or {})
        if self.era == MODERN:
            required = {f"{META}protocolVersion": MODERN, f"{META}clientCapabilities": self._capabilities}
            params["_meta"] = required | params.get("_meta", {})
        return {"jsonrpc": "2.0", "method": method, "params": params} | ({} if id is None else {"id": id})

    @asynccontextmanager
    async def posting(self, message, headers=None):
        usual = {"Content-Type": "application/json", "Accept": f"application/json, {EVENTS}"}
        usual |= {"MCP-Protocol-Version": self.era, "Mcp-Session-Id": self.session}
        if self.era == MODERN and isinstance(message, dict):
            params = message.get("params", {})
            usual |= {"Mcp-Method": message.get("method"), "Mcp-Name": params.get("name", params.get("uri"))}
        sent = [
            (name, each)
            for name, value in (usual | (headers or {})).items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]
        body = message if isinstance(message, bytes) else encode(message)
        async with self.agent.open("POST", self.path, sent, data=body, skip_auto_headers=["Content-Type"]) as response:
            yield Stream(response)

    async def post(self, message, headers=None):
        async with self.posting(message, headers) as stream:
            return await stream.rest()

    async def request(self, method, params=None, id=1, headers=None):
        return await self.post(self.message(method, params, id), headers)

    def calling(self, name, arguments=None, headers=None, **params):
        return self.posting(self.message("tools/call", {"name": name, "arguments": arguments or {}, **params}), headers)

    async def call(self, name, arguments=None, headers=None, **params):
        async with self.calling(name, arguments, headers, **params) as stream:
            return await stream.rest()

    async def go_on(self, asking, name, arguments=None, **params):
        """The next round of a call that `asking` left open, with a yes to every question."""
        answers = dict.fromkeys(asking.result["inputRequests"], YES)
        return await self.call(
            name, arguments, requestState=asking.result["requestState"], inputResponses=answers, **params
        )

    async def answer(self, question, result=YES):
        return await self.post({"jsonrpc": "2.0", "id": question["id"], "result": result})

    async def cancel(self, request_id=1):
        return await self.request("notifications/cancelled", {"requestId": request_id}, id=None)

    async def tools(self):
        """By name, less the built-in ones."""
        listed = (await self.request("tools/list")).result["tools"]
        return {each["name"]: each for each in listed if not each["name"].startswith("remit_")}


@dataclass
class Received:
    """One request at the upstream. Whatever is written to it before its answer makes the reply a stream."""

    upstream: ScriptedUpstream = field(repr=False)
    request: web.BaseRequest = field(repr=False)
    body: bytes
    stream: web.StreamResponse | None = None

    def __post_init__(self):
        self.headers = CIMultiDict(self.request.headers)
        self.message = decode(self.body) if self.body else {}
        self.method = self.message.get("method", self.request.method)
        self.id, self.params = self.message.get("id"), self.message.get("params", {})
        self.session = self.headers.get("Mcp-Session-Id")

    async def write(self, data):
        if self.stream is None:
            self.stream = web.StreamResponse(headers={"Content-Type": EVENTS})
            await self.stream.prepare(self.request)
        await self.stream.write(data)

    async def send(self, **message):
        await self.write(b"data: %b\n\n" % encode({"jsonrpc": "2.0", **message}))

    async def log(self, data):
        await self.send(method="notifications/message", params={"level": "info", "data": data})

    async def ask(self, method="elicitation/create", params=QUESTION):
        """As a legacy server does. Gives the whole answer."""
        question_id = secrets.token_hex(4)
        await self.send(id=question_id, method=method, params=params)

        async def answer():
            return next((seen.message for seen in self.upstream.seen if seen.id == question_id), None)

        return await eventually(answer)

    def fail(self, code, message, status=200):
        error = {"code": code, "message": message}
        return web.json_response({"jsonrpc": "2.0", "id": self.id, "error": error}, status=status)

    def drop(self):
        self.request.transport.abort()
        return web.Response()

    async def abandoned(self):
        async def closed():
            return self.request.transport is None

        await eventually(closed, seconds=60)


class ScriptedUpstream:
    """Set `respond` to an async function from a call to its result, or to a whole response.

    `intercept` is like it but sees every request first, and returns None to leave one alone.
    """

    def __init__(self, *eras, streams=False, sessions=True):
        self.eras, self.streams, self.url = eras or (MODERN,), streams, ""
        self.sessions = set() if sessions else None
        self.lists = {"tools": [], "prompts": [], "resources": [], "resourceTemplates": []}
        self.page_size = 100
        self.seen: list[Received] = []

    @asynccontextmanager
    async def serving(self):
        runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
            yield self
        finally:
            await runner.cleanup()

    @property
    def calls(self):
        return self.received(*CALLS)

    def received(self, *methods):
        return [seen for seen in self.seen if seen.method in methods]

    async def awaited(self, method, count=1):
        async def enough():
            return found if len(found := self.received(method)) >= count else None

        return await eventually(enough)

    async def respond(self, call):
        return text("done")

    async def intercept(self, seen):
        return None

    async def _handle(self, request):
        self.seen.append(seen := Received(self, request, await request.content.read()))
        with suppress(ConnectionError):
            outcome = await self.intercept(seen)
            outcome = await self._serve(seen) if outcome is None else outcome
            if isinstance(outcome, web.StreamResponse):
                return outcome
            if seen.stream is None and not self.streams:
                return _json(seen, outcome)
            await seen.send(id=seen.id, result=outcome)
        return seen.stream

    async def _serve(self, seen):
        if seen.method == "initialize" and LEGACY in self.eras:
            return self._initialize(seen)
        era = seen.headers.get("MCP-Protocol-Version")
        if era not in self.eras:
            return seen.fail(-32022 if MODERN in self.eras else -32000, "Another revision is spoken here.", 400)
        if era == LEGACY and self.sessions is not None and seen.session not in self.sessions:
            return web.Response(status=404)
        if seen.id is None or "method" not in seen.message:
            return web.Response(status=202 if seen.body else 405)
        if seen.method == "server/discover":
            return {"supportedVersions": [MODERN], "capabilities": {}}
        return await self.respond(seen) if seen.method in CALLS else self._page(seen)

    def _initialize(self, seen):
        response = _json(seen, {"protocolVersion": LEGACY, "capabilities": {}, "serverInfo": {"name": "scripted"}})
        if self.sessions is not None:
            self.sessions.add(session := secrets.token_hex(8))
            response.headers["Mcp-Session-Id"] = session
        return response

    def _page(self, seen):
        key = "resourceTemplates" if "templates" in seen.method else seen.method.removesuffix("/list")
        # A cursor's length is its page's number less one, so the first is empty, which does not end a list.
        number = len(seen.params["cursor"]) + 1 if "cursor" in seen.params else 0
        rest = self.lists[key][number * self.page_size :]
        return {key: rest[: self.page_size]} | ({"nextCursor": "+" * number} if rest[self.page_size :] else {})


def _json(seen, result):
    body = encode({"jsonrpc": "2.0", "id": seen.id, "result": result})
    return web.Response(body=body, content_type="application/json")
