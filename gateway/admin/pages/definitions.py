"""Pinned definitions, and accepting a change to one."""

import re
from itertools import takewhile

from aiohttp import web

from gateway.admin.pages.forms import back_to
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Sha256, ToolName
from gateway.control import definitions
from gateway.control.actor import Actor
from gateway.control.differences import Difference
from gateway.control.errors import Declined
from gateway.core.display import indented, visible

routes = web.RouteTableDef()

_WORD_OR_SIGN = re.compile(r"\\u[0-9a-f]{4}|\w+|.", re.DOTALL)


@routes.get("/definitions")
@signed_in
async def list_definitions(visit: Visit, actor: Actor) -> web.Response:
    return visit.render("definitions.html", found=await definitions.list_all(actor))


async def _definition(visit: Visit, actor: Actor, declined: Declined | None = None) -> web.Response:
    definition = await definitions.show(actor, visit.in_path("tool", ToolName))
    marked = [(difference, *_marked(difference)) for difference in definition.differences]
    return visit.render("definition.html", declined, definition=definition, marked=marked)


@routes.get("/definitions/{tool}")
@signed_in
async def show(visit: Visit, actor: Actor) -> web.Response:
    return await _definition(visit, actor)


@routes.post("/definitions/{tool}")
@signed_in
@back_to(_definition)
async def accept(visit: Visit, actor: Actor) -> web.Response:
    tool, sha256 = visit.in_path("tool", ToolName), visit.field("sha256", Sha256)
    present = await visit.proving(actor, f"Serve agents the changed definition of {tool} ({sha256[:12]}).")
    await definitions.accept(present, tool, sha256)
    return redirect("/definitions", f"The new definition of {tool} is accepted. Agents get it within ten seconds.")


def _marked(difference: Difference) -> tuple[str, str, str, str]:
    """The start that both sides share, what each has in between, and the end that they share."""
    # Spelled out before it is cut, because a look-alike letter is known by the word around it.
    old, new = (
        _WORD_OR_SIGN.findall(visible(indented(side or ""))) for side in (difference.pinned, difference.offered)
    )
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    return (
        "".join(old[:start]),
        "".join(old[start : len(old) - end]),
        "".join(new[start : len(new) - end]),
        "".join(old[len(old) - end :]),
    )


def _shared(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))
