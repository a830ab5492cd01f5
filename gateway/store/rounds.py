"""Calls whose upstream has asked for input, each to be continued once."""

from dataclasses import astuple, dataclass
from datetime import timedelta

from gateway.store import rows
from gateway.store.database import Connection
from gateway.store.gate import Caller


@dataclass(frozen=True, slots=True)
class Round:
    token_hash: bytes
    decision_id: str
    number: int
    asked: list[str]  # the keys of its questions
    state: bytes | None
    address: str | None


async def add(tx: Connection, caller: Caller, stamp: str, digest: str, new: Round, life: timedelta) -> None:
    """Nothing is added if the caller's standing has changed since `stamp`: a stop may have come in between."""
    query = """
        WITH expired AS (DELETE FROM rounds WHERE workload_id = $1 AND expires_at < now())
        INSERT INTO rounds (
            workload_id, credential_id, digest, token_hash, decision_id, number, asked, state, address, expires_at
        )
        SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, now() + $10 FROM standing($2) WHERE stamp = $11
    """
    await tx.execute(query, caller.agent_id, caller.credential_id, digest, *astuple(new), life, stamp)


async def find(tx: Connection, caller: Caller, token_hash: bytes, digest: str) -> Round | None:
    query = """
        SELECT token_hash, decision_id::text, number, asked, state, address FROM rounds
        WHERE workload_id = $1 AND credential_id = $2 AND token_hash = $3 AND digest = $4 AND expires_at > now()
    """
    return await rows.find(tx, Round, query, caller.agent_id, caller.credential_id, token_hash, digest)


async def take(tx: Connection, caller: Caller, found: Round) -> bool:
    query = "DELETE FROM rounds WHERE workload_id = $1 AND token_hash = $2 AND expires_at > now() RETURNING true"
    return bool(await tx.fetchval(query, caller.agent_id, found.token_hash))
