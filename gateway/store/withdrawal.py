"""Taking back all that an organization has handed out. It runs as the owner, so each query names the organization."""

from uuid import UUID

from gateway.store.database import Connection
from gateway.store.organizations import Organization

_OURS = "organization_id = current_organization()"
_ACCESS = {
    "credentials": "UPDATE credentials SET revoked_at = now() WHERE revoked_at IS NULL AND expires_at > now()",
    "sessions": "UPDATE sessions SET ended_at = now() WHERE ended_at IS NULL AND expires_at > now()",
    "keys": "UPDATE keys SET revoked_at = now() WHERE revoked_at IS NULL AND expires_at > now()",
    "approvals": "UPDATE approvals SET status = 'void' WHERE status IN ('pending', 'approved') AND expires_at > now()",
}
_PROOFS = {
    "passwords": "UPDATE people SET password_hash = NULL WHERE password_hash IS NOT NULL",
    "passkeys": "DELETE FROM passkeys WHERE true",
}


async def organizations(tx: Connection) -> list[Organization]:
    return [Organization(*row) for row in await tx.fetch("SELECT id, name FROM all_organizations()")]


async def of_access(tx: Connection) -> dict[str, int]:
    """How many of each."""
    await tx.execute(f"DELETE FROM rounds WHERE {_OURS}; DELETE FROM challenges")
    return await _counted(tx, _ACCESS)


async def of_proofs(tx: Connection) -> dict[str, int]:
    """How many of each."""
    return await _counted(tx, _PROOFS)


async def agents_at_large(tx: Connection) -> list[tuple[UUID, str]]:
    query = f"""
        SELECT id, agent_key FROM workloads
        WHERE {_OURS} AND delegator_id IS NOT NULL AND revoked_at IS NULL AND quarantined_at IS NULL
    """
    return [(agent_id, key) for agent_id, key in await tx.fetch(query)]


async def of_notifications(tx: Connection) -> None:
    await tx.execute(f"DELETE FROM outbox WHERE {_OURS} AND due_at IS NOT NULL")


async def _counted(tx: Connection, statements: dict[str, str]) -> dict[str, int]:
    return {what: int((await tx.execute(f"{sql} AND {_OURS}")).split()[-1]) for what, sql in statements.items()}
