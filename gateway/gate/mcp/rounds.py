"""When an upstream asks for input, the agent gets a token in place of the upstream's own state.

The token continues that same call, once, for the same credential, with answers to the questions that were asked.
So a second round needs no second approval, and cannot be made into a second execution.
"""

import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta

from gateway.core import tokens
from gateway.core.reasons import Reason, Refusal
from gateway.core.text import storable
from gateway.gate.ticket import Ruling
from gateway.store import database, rounds
from gateway.store.database import Database
from gateway.store.gate import Caller
from gateway.store.rounds import Round

ROUND_LIFE = timedelta(minutes=10)
MOST_ROUNDS = 10


class Rounds:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def open(
        self,
        ruling: Ruling,
        digest: str,
        number: int,
        asked: Iterable[str],
        state: bytes | None = None,
        address: str | None = None,
    ) -> str:
        token = secrets.token_urlsafe(32)
        new = Round(tokens.hash_of(token), ruling.id, number, list(map(storable, asked)), state, address)
        async with self._database.transaction(ruling.caller.organization_id) as tx:
            await database.lock(tx, alone=False)
            await rounds.add(tx, ruling.caller, ruling.stamp, digest, new, ROUND_LIFE)
        return token

    async def find(self, caller: Caller, digest: str, token: str, answered: Collection[str]) -> Round:
        """Spends nothing, so that a refusal by some check does not. Raises Refusal."""
        async with self._database.transaction(caller.organization_id) as tx:
            found = await rounds.find(tx, caller, tokens.hash_of(token), digest)
        if found is None:
            raise Refusal(Reason.ROUND_INVALID)
        if found.number > MOST_ROUNDS:
            raise Refusal(Reason.ROUND_INVALID, f"A call may have {MOST_ROUNDS} rounds of input.")
        if set(answered) != set(found.asked):
            raise Refusal(Reason.ROUND_INVALID, "inputResponses must answer what was asked, and nothing else.")
        return found

    async def take(self, caller: Caller, found: Round) -> bool:
        async with self._database.transaction(caller.organization_id) as tx:
            return await rounds.take(tx, caller, found)
