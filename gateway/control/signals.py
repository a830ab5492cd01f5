"""Reading an agent's signals, and marking one as reviewed."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Actor, Change
from gateway.control.errors import Conflict, NotFound
from gateway.store.rows import Page, Window
from gateway.store.signals import history, raised
from gateway.store.signals.raised import Signal
from gateway.store.workloads import Agent


async def of_agent(actor: Actor, id_or_key: str, window: Window, only_active: bool = False) -> Page[Signal]:
    async with actor.reading() as act:
        return await raised.page(act.tx, window, (await ownership.visible(act, id_or_key)).id, only_active)


async def activity(actor: Actor, id_or_key: str, length: timedelta) -> list[tuple[datetime, int]]:
    async with actor.reading() as act:
        return await history.recent_activity(act.tx, (await ownership.visible(act, id_or_key)).id, length)


async def active_counts(actor: Actor, agents: Iterable[Agent]) -> dict[UUID, int]:
    async with actor.reading() as act:
        return await raised.active_by_agent(act.tx, [agent.id for agent in agents if ownership.may_see(act, agent)])


async def review(actor: Actor, id_or_key: str, signal_id: UUID, note: str | None) -> Signal:
    async with actor.changing(Change.ADDS) as act:
        agent = await ownership.visible(act, id_or_key)
        is_first = await raised.review(act.tx, agent.id, signal_id, act.me.email, note)
        signal = await raised.find(act.tx, agent.id, signal_id)
        if signal is None:
            raise NotFound("signal")
        if not is_first:
            raise Conflict("already_reviewed", f"{signal.reviewed_by} has already reviewed this signal.")
        await act.record("signal_reviewed", agent.id, signal=signal)
        return signal
