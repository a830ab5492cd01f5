"""An upstream that remembers all that reaches it."""

from dataclasses import dataclass

from aiohttp import web
from multidict import CIMultiDict


@dataclass
class Seen:
    method: str
    target: str
    headers: CIMultiDict
    body: bytes | None = None  # None until all of it has come


class Upstream:
    """Set `respond` to an async function of the request to answer otherwise."""

    def __init__(self):
        self.url = ""
        self.seen: list[Seen] = []

    async def handle(self, request):
        seen = Seen(request.method, request.raw_path, CIMultiDict(request.headers))
        self.seen.append(seen)
        seen.body = await request.content.read()
        return await self.respond(request)

    async def respond(self, request):
        return web.json_response({"ok": True})
