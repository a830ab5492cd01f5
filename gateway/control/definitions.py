"""Operators review what an upstream now says of a tool, and accept it."""

from dataclasses import asdict, dataclass
from datetime import datetime

from gateway.control import differences
from gateway.control.actor import Act, Actor, Change
from gateway.control.differences import Difference
from gateway.control.errors import Conflict, NotFound
from gateway.core.permissions import MANAGE_WORKLOADS
from gateway.store import pins
from gateway.store.pins import Pin


@dataclass(frozen=True, slots=True)
class Definition:
    tool: str
    changed: bool
    pinned_at: datetime
    pinned_sha256: str
    offered_at: datetime | None
    offered_sha256: str | None


@dataclass(frozen=True, slots=True)
class DefinitionInFull(Definition):
    pinned: str  # JSON, as the text that was hashed
    offered: str | None
    differences: list[Difference]


async def list_all(actor: Actor) -> list[Definition]:
    """The changed ones first."""
    async with actor.reading() as act:
        act.require(MANAGE_WORKLOADS)
        found = await pins.of_tools(act.tx, act.tools)
    return sorted(map(_in_brief, found), key=lambda definition: not definition.changed)


async def show(actor: Actor, tool: str) -> DefinitionInFull:
    async with actor.reading() as act:
        pin = await _pin_of(act, tool)
    endpoint = actor.control.catalogue.current.endpoint(tool)
    found = differences.between(pin.pinned, pin.offered or pin.pinned, endpoint.definition if endpoint else ())
    return DefinitionInFull(**asdict(_in_brief(pin)), pinned=pin.pinned, offered=pin.offered, differences=found)


async def accept(actor: Actor, tool: str, sha256: str) -> Definition:
    """`sha256` names the offer that the operator read."""
    async with actor.changing(Change.ADDS) as act:
        pin = await _pin_of(act, tool, for_update=True)
        if pin.offered is None:
            raise Conflict("nothing_offered", f"No change to {tool} is waiting: it was accepted, or taken back.")
        if pins.hash_of(pin.offered) != sha256:
            raise Conflict(
                "definition_changed", f"The upstream now offers another definition of {tool}. Read it again."
            )
        act.require_presence()
        replaced = pins.hash_of(pin.pinned)
        await act.record("definition_accepted", tool=tool, sha256=sha256, replaced=replaced, definition=pin.offered)
        return _in_brief(await pins.accept(act.tx, tool))


async def count_waiting(act: Act) -> int:
    """For this person to review."""
    return len(act.tools.keys() & await pins.tools_with_offers(act.tx)) if act.holds(MANAGE_WORKLOADS) else 0


async def _pin_of(act: Act, tool: str, *, for_update: bool = False) -> Pin:
    act.require(MANAGE_WORKLOADS)
    pin = await pins.find(act.tx, tool, for_update=for_update) if tool in act.tools else None
    if pin is None:
        raise NotFound("definition")
    return pin


def _in_brief(pin: Pin) -> Definition:
    offered = pins.hash_of(pin.offered) if pin.offered else None
    return Definition(pin.tool, bool(offered), pin.pinned_at, pins.hash_of(pin.pinned), pin.offered_at, offered)
