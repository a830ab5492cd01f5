"""An endpoint is a typed function. Its signature both validates requests and describes them.

A parameter named `actor` gets the authenticated person, `context` and `source` what they say, and `body` and
`query` their models. Any other is a part of the path.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, get_type_hints
from uuid import UUID

from pydantic import BaseModel, Field, TypeAdapter

from gateway.admin.values import Password
from gateway.control.actor import Actor
from gateway.control.ceremonies import Signed
from gateway.core.tokens import TokenKind
from gateway.store.rows import Window


class SignedChallenge(BaseModel, extra="forbid", strict=True):
    statement: Annotated[str, Field(max_length=8192)]
    credential: dict[str, Any]

    @property
    def signed(self) -> Signed:
        return Signed(self.statement, self.credential)


class ByPassword(BaseModel, extra="forbid", strict=True):
    password: Password

    async def prove(self, actor: Actor) -> Actor:
        return await actor.proving(self.password)


class ByPasskey(BaseModel, extra="forbid", strict=True):
    passkey: SignedChallenge

    async def prove(self, actor: Actor) -> Actor:
        return await actor.proving_by_passkey(self.passkey.signed)


class Body(BaseModel, extra="forbid", strict=True):
    presence: ByPassword | ByPasskey | None = None


class Listing(BaseModel, extra="forbid"):
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: UUID | None = None

    @property
    def window(self) -> Window:
        return Window(self.limit, self.cursor)


def seconds_up_to(longest: timedelta, *, least: int = 1) -> Any:
    return Field(ge=least, le=int(longest.total_seconds()))


@dataclass(frozen=True, slots=True)
class Endpoint:
    method: str
    path: str
    status: int
    keys: tuple[TokenKind, ...]  # the kinds of bearer that it takes; none if it is open to all
    handler: Callable[..., Awaitable[Any]]
    parameters: frozenset[str]
    path_types: dict[str, TypeAdapter[Any]]
    body: type[BaseModel] | None
    query: type[BaseModel] | None
    result: Any


class Endpoints(list[Endpoint]):
    def add[Handler: Callable[..., Awaitable[Any]]](
        self, route: str, status: int = 200, keys: tuple[TokenKind, ...] = (TokenKind.PERSON,)
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            method, path = route.split()
            types = get_type_hints(handler, include_extras=True)
            names = frozenset(inspect.signature(handler).parameters)
            in_path = {name: TypeAdapter(types[name]) for name in names if f"{{{name}}}" in path}
            body, query = types.get("body"), types.get("query")
            self.append(Endpoint(method, path, status, keys, handler, names, in_path, body, query, types["return"]))
            return handler

        return register
