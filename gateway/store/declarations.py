"""The tools that each agent declares, and those that it lately did."""

from collections.abc import Collection, Iterable
from uuid import UUID

import msgspec

from gateway.core.model import Tool
from gateway.store.database import Connection

_TOOLS = "json_to_recordset($1) AS given (name text, routes text[])"
_ALL_ROUTES = "ARRAY(SELECT DISTINCT unnest(d.routes || {new}.routes))"


async def declare(tx: Connection, agent_id: UUID, tools: Iterable[Tool]) -> None:
    """A tool that was disabled when it was withdrawn comes back disabled."""
    query = f"""
        INSERT INTO declared_tools AS d (workload_id, tool, routes)
        SELECT $2, name, routes FROM {_TOOLS}
        ON CONFLICT (workload_id, tool, organization_id)
        DO UPDATE SET withdrawn_at = NULL, routes = {_ALL_ROUTES.format(new="excluded")}
    """
    await tx.execute(query, _as_json(tools), agent_id)


async def withdraw(tx: Connection, agent_id: UUID, names: Collection[str]) -> None:
    query = "UPDATE declared_tools SET withdrawn_at = now() WHERE workload_id = $1 AND tool = ANY ($2)"
    await tx.execute(query, agent_id, list(names))


async def set_disabled(tx: Connection, agent_id: UUID, name: str, disabled: bool) -> None:
    query = "UPDATE declared_tools SET disabled = $3 WHERE workload_id = $1 AND tool = $2"
    await tx.execute(query, agent_id, name, disabled)


async def remember_routes(tx: Connection, tools: Iterable[Tool]) -> None:
    """Adds the routes that declared tools have gained, against the day that they leave the catalogue."""
    query = f"""
        UPDATE declared_tools d SET routes = {_ALL_ROUTES.format(new="given")}
        FROM {_TOOLS} WHERE d.tool = given.name AND d.withdrawn_at IS NULL AND NOT d.routes @> given.routes
    """
    await tx.execute(query, _as_json(tools))


def _as_json(tools: Iterable[Tool]) -> str:
    return msgspec.json.encode([{"name": tool.name, "routes": tool.routes_opened} for tool in tools]).decode()
