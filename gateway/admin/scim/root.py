"""`/.search`, over users and groups together."""

from aiohttp import web

from gateway.admin.scim import groups, queries, users
from gateway.admin.scim.wire import Call


async def search(call: Call) -> web.Response:
    return await queries.answer(call, users.KIND, groups.KIND)
