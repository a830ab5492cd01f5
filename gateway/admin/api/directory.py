"""Directory tokens."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Annotated
from uuid import UUID

from gateway.admin.api.endpoint import Body, Endpoints, Listing, seconds_up_to
from gateway.admin.context import Context
from gateway.admin.scim.wire import PREFIX
from gateway.control import directory_tokens
from gateway.control.actor import Actor
from gateway.control.sign_in import MAX_KEY_LIFE, IssuedKey
from gateway.store.keys import Key
from gateway.store.rows import Page

api = Endpoints()


class NewDirectoryToken(Body):
    # The longest by default: while a directory has no live token, nobody who leaves is offboarded.
    ttl_seconds: Annotated[int, seconds_up_to(MAX_KEY_LIFE)] = int(MAX_KEY_LIFE.total_seconds())


@dataclass(frozen=True, slots=True)
class DirectoryToken(IssuedKey):
    url: str


@api.add("POST /directory-tokens", 201)
async def create_directory_token(actor: Actor, context: Context, body: NewDirectoryToken) -> DirectoryToken:
    """Create a token with which a directory speaks SCIM.

    Needs people:manage, presence, and a role that covers every role that the file maps.
    """
    issued = await directory_tokens.create(actor, timedelta(seconds=body.ttl_seconds))
    return DirectoryToken(**asdict(issued), url=context.admin_url + PREFIX)


@api.add("GET /directory-tokens")
async def list_directory_tokens(actor: Actor, query: Listing) -> Page[Key]:
    """List the directory tokens.

    Needs people:manage.
    """
    return await directory_tokens.list_all(actor, query.window)


@api.add("DELETE /directory-tokens/{id}")
async def revoke_directory_token(actor: Actor, id: UUID) -> Key:
    """Revoke a directory token.

    Needs people:manage, and a role that covers its maker's.
    """
    return await directory_tokens.revoke(actor, id)
