"""Organizations with many agents, quickly. The agents' rows are written by SQL, with no events in the trail."""

import asyncpg

from benchmarks.rig import ADMIN, PASSWORD
from gateway.control import host
from gateway.core.tokens import TokenKind, mint

# Each declaration gets its routes when the gateway loads the catalogue.
_HIRE = """
    WITH shown AS (
        SELECT new_id() AS id, 'agent-' || n - 1 AS key, prefix, hash
        FROM unnest($2::text[], $3::bytea[]) WITH ORDINALITY AS it (prefix, hash, n)
    ), admin AS (
        SELECT k.organization_id, k.person_id, k.id AS key_id
        FROM keys k JOIN organizations o ON o.id = k.organization_id WHERE o.name = $1
    ), registered AS (
        INSERT INTO workloads
            (organization_id, id, agent_key, kind, display_name, description, delegator_id, delegation)
        SELECT organization_id, id, key, 'agent', key, '', person_id, $5 FROM shown, admin
    ), declared AS (
        INSERT INTO declared_tools (organization_id, workload_id, tool, routes)
        SELECT organization_id, id, tool, '{}' FROM shown, admin, unnest($4::text[]) AS tool
    ), minted AS (
        INSERT INTO credentials
            (organization_id, workload_id, kind, prefix, secret_hash, writes_enabled, minted_by, created_at, expires_at)
        SELECT organization_id, id, 'workload', prefix, hash, true, key_id, now(), now() + interval '12 hours'
        FROM shown, admin RETURNING *
    )
    INSERT INTO sessions (organization_id, workload_id, credential_id, purpose, created_at, expires_at)
    SELECT organization_id, workload_id, id, 'benchmark', now(), now() + interval '4 hours' FROM minted
"""


async def found(database, owner_url, sizes, tools):
    """By the organization's name: its admin's API token, and a credential for each of its agents."""
    owner = await asyncpg.connect(owner_url, server_settings={"search_path": "remit"})
    tokens, credentials = {}, {}
    try:
        for name, size in sizes.items():
            tokens[name] = (await host.found_organization(database, name, ADMIN, PASSWORD)).token
            minted = [mint(TokenKind.WORKLOAD) for _ in range(size)]
            upstreams = {tool.partition("_")[0] for tool in tools[name]}
            delegation = [f"{upstream}:{access}" for upstream in upstreams for access in ("read", "write")]
            prefixes, hashes = [each.prefix for each in minted], [each.hash for each in minted]
            await owner.execute(_HIRE, name, prefixes, hashes, tools[name], delegation)
            credentials[name] = [each.text for each in minted]
        await owner.execute("VACUUM ANALYZE workloads, declared_tools, credentials, sessions")
    finally:
        await owner.close()
    return tokens, credentials
