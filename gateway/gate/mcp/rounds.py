"""When an upstream asks for input, the agent gets a token in place of the upstream's own state.

The token continues that same call, once, for the same credential. So a second round needs no second approval, and
cannot be made into a second execution.
"""

import secrets
from datetime import timedelta

from gateway.core import tokens
from gateway.core.reasons import Reason, Refusal
from gateway.store import rounds
from gateway.store.database import Database
from gateway.store.gate import Caller
from gateway.store.rounds import Round

ROUND_LIFE = timedelta(minutes=10)


class Rounds:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def open(self, caller: Caller, digest: str, new: Round) -> str:
        token = secrets.token_urlsafe(32)
        async with self._database.transaction(caller.organization_id) as tx:
            await rounds.add(tx, caller, tokens.hash_of(token), digest, new, ROUND_LIFE)
        return token

    async def take(self, caller: Caller, digest: str, token: str) -> Round:
        """Raises Refusal."""
        async with self._database.transaction(caller.organization_id) as tx:
            if taken := await rounds.take(tx, caller, tokens.hash_of(token), digest):
                return taken
        raise Refusal(Reason.ROUND_INVALID)
