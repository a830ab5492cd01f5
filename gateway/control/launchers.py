"""Launcher keys, with which an unattended job mints its own credentials for one agent."""

from datetime import timedelta
from uuid import UUID

from gateway.control import ownership
from gateway.control.actor import Actor, Change
from gateway.control.credentials import require_may_arm
from gateway.control.errors import NotFound
from gateway.control.sign_in import IssuedKey, issue_key, revoke_key
from gateway.core.tokens import TokenKind
from gateway.store import credentials, keys
from gateway.store.keys import Key
from gateway.store.rows import Page, Window


async def create(actor: Actor, id_or_key: str, writes_enabled: bool, life: timedelta) -> IssuedKey:
    async with actor.changing(Change.ADDS) as act:
        agent = await ownership.visible(act, id_or_key)
        await require_may_arm(act, agent)
        act.require_presence()
        return await issue_key(act.tx, act.author, TokenKind.LAUNCHER, act.me.id, life, agent.id, writes_enabled)


async def list_all(actor: Actor, id_or_key: str, window: Window) -> Page[Key]:
    async with actor.reading() as act:
        return await keys.page_of_agent(act.tx, window, (await ownership.visible(act, id_or_key)).id)


async def revoke(actor: Actor, id_or_key: str, key_id: UUID) -> Key:
    """Whoever had the key has what it minted too, so that goes with it."""
    async with actor.changing(Change.STOPS) as act:
        agent = await ownership.visible(act, id_or_key)
        key = await keys.find(act.tx, key_id)
        if key is None or key.agent_id != agent.id:
            raise NotFound("launcher key")
        await credentials.revoke_minted_with(act.tx, act.author, key)
        return await revoke_key(act, key)
