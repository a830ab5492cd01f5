"""Picking a few tools out of thousands, with no script: a search sends the form, and what is ticked stays."""

from collections.abc import Collection
from dataclasses import dataclass

from gateway.admin.pages.forms import words
from gateway.admin.pages.visit import Visit
from gateway.admin.values import Delegation, ToolNames
from gateway.control import agents, reach
from gateway.control.actor import Actor
from gateway.core.model import Tool

_MOST_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    tools: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Picker:
    ticked: list[Group | Tool]
    found: list[Group | Tool]
    not_shown: int


async def offer(visit: Visit, actor: Actor, declared: Collection[str] = ()) -> Picker:
    groups = [Group(name, held) for name, held in agents.groups(actor).items() if not set(held).issubset(declared)]
    tools: list[Group | Tool] = [
        *groups,
        *(tool for tool in await agents.list_tools(actor) if tool.name not in declared),
    ]
    ticked, sought = set(visit.form.getall("tools", [])), visit.form.get("search", "").lower().split()[:10]
    found = [tool for tool in tools if tool.name not in ticked and all(word in tool.name.lower() for word in sought)]
    shown = found[:_MOST_SHOWN]
    return Picker([tool for tool in tools if tool.name in ticked], shown, len(found) - len(shown))


def is_searching(visit: Visit) -> bool:
    return "find" in visit.form


async def picked(visit: Visit, actor: Actor) -> tuple[list[str], list[str]]:
    """The tools, with each group spelled out for the person to confirm, and the permissions to delegate."""
    tools = agents.expanded(actor, words(visit, "tools", ToolNames))
    needed = await reach.needed_by(actor, tools) if "delegate_needed" in visit.form else set()
    return tools, sorted(needed.union(words(visit, "permissions", Delegation)))
