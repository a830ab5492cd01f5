"""Tells a genuine secret from any other, before a body is read or an organization's queue is joined."""

import asyncio

from gateway import logs
from gateway.core import tokens
from gateway.gate.batching import Batcher, answer, cannot_decide
from gateway.store import gate as store
from gateway.store.database import Database, Unavailable
from gateway.store.gate import Caller

_MAX_REMEMBERED = 100_000

_Question = tuple[tokens.Token, asyncio.Future[Caller | None]]


class Authenticator:
    """Remembers whose secret a hash is, which never changes. It remembers nothing about its being alive."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._genuine: dict[bytes, Caller] = {}
        self._questions = Batcher(self._look_up, width=2)

    async def caller(self, secret: str) -> Caller | None:
        if known := self._genuine.get(tokens.hash_of(secret)):
            return known
        token = tokens.parse(secret)
        if token is None or token.kind not in tokens.CREDENTIAL_KINDS.values():
            return None
        found: asyncio.Future[Caller | None] = asyncio.get_running_loop().create_future()
        self._questions.add((token, found))
        return await found

    async def _look_up(self, questions: list[_Question]) -> None:
        try:
            callers = await store.find_callers(self._database, [token for token, _ in questions])
        except Exception as failure:
            if isinstance(failure, Unavailable):
                logs.warning("database_unavailable", cause=str(failure), calls=len(questions))
            else:
                logs.exception("authentication_failed")
            for _, found in questions + self._questions.take_queued():
                cannot_decide(found)
            return
        if len(self._genuine) >= _MAX_REMEMBERED:
            self._genuine.clear()
        self._genuine.update(callers)
        for token, found in questions:
            answer(found, callers.get(token.hash))
