"""Directory tokens, with which a company's directory speaks SCIM to Remit."""

from datetime import timedelta
from uuid import UUID

from gateway.control import directory
from gateway.control.actor import Actor, Change
from gateway.control.errors import NotFound
from gateway.control.sign_in import IssuedKey, issue_key, revoke_key
from gateway.core.permissions import MANAGE_PEOPLE
from gateway.core.tokens import TokenKind
from gateway.store import keys, people
from gateway.store.keys import Key
from gateway.store.rows import Page, Window


async def create(actor: Actor, life: timedelta) -> IssuedKey:
    async with actor.changing(Change.ADDS) as act:
        act.require(MANAGE_PEOPLE)
        for role in directory.identity_of(actor).roles.values():
            await directory.require_may_give(act, role)
        act.require_presence()
        return await issue_key(act.tx, act.author, TokenKind.DIRECTORY, act.me.id, life)


async def list_all(actor: Actor, window: Window) -> Page[Key]:
    async with actor.reading() as act:
        act.require(MANAGE_PEOPLE)
        return await keys.page_of_directories(act.tx, window)


async def revoke(actor: Actor, key_id: UUID) -> Key:
    """It would stop offboardings too, so one's role must cover its maker's."""
    async with actor.changing(Change.STOPS) as act:
        act.require(MANAGE_PEOPLE)
        key = await keys.find(act.tx, key_id)
        if key is None or key.kind != "directory":
            raise NotFound("directory token")
        act.require_covering((await people.get(act.tx, key.user_id)).permissions, "The token's maker")
        return await revoke_key(act, key)
