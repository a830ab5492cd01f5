"""Calls whose upstream has asked for input, each to be continued once."""

from dataclasses import dataclass
from datetime import timedelta

from gateway.store import rows
from gateway.store.database import Connection
from gateway.store.gate import Caller


@dataclass(frozen=True, slots=True)
class Round:
    decision_id: str
    state: bytes | None = None
    address: str | None = None


async def add(tx: Connection, caller: Caller, token_hash: bytes, digest: str, new: Round, life: timedelta) -> None:
    query = """
        WITH expired AS (DELETE FROM rounds WHERE workload_id = $1 AND expires_at < now())
        INSERT INTO rounds (workload_id, credential_id, token_hash, digest, decision_id, state, address, expires_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7, now() + $8)
    """
    await tx.execute(
        query, caller.agent_id, caller.credential_id, token_hash, digest, new.decision_id, new.state, new.address, life
    )


async def take(tx: Connection, caller: Caller, token_hash: bytes, digest: str) -> Round | None:
    query = """
        DELETE FROM rounds
        WHERE workload_id = $1 AND credential_id = $2 AND token_hash = $3 AND digest = $4 AND expires_at > now()
        RETURNING decision_id::text, state, address
    """
    return await rows.find(tx, Round, query, caller.agent_id, caller.credential_id, token_hash, digest)
