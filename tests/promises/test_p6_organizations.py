"""P6: one organization cannot read or change another's rows, even through a query that forgets its WHERE."""

from contextlib import asynccontextmanager

import asyncpg
import pytest

from tests.support.definitions import definition, observe
from tests.support.postgres import connected
from tests.support.refunds import approval_id, refund
from tests.support.stack import CRM

TWO_CRMS = CRM + CRM.replace("upstreams:\n  crm:", "  theirs:").replace("default", "other")
NOT_OF_A_TENANT = {"migrations", "service_login", "password_guesses", "challenges"}
IN_USE_BY_BOTH = ("people", "credentials", "approvals", "stored_requests", "trail", "pins", "rounds", "letters", "uses")
TABLES = "SELECT relname FROM pg_class WHERE relnamespace = 'remit'::regnamespace AND relkind IN ('r', 'p')"


@pytest.fixture
async def neighbour(remit):
    """The admin of a second organization."""
    admin = await remit.found("other")
    await remit.reload(TWO_CRMS)
    return admin


@pytest.fixture
async def tenant_tables(remit, agent, neighbour):
    """Their names, less the trail's partitions, once both organizations have been at work."""
    their_agent = await neighbour.agent(tools=["theirs_refund"])
    approval_id(await refund(agent))
    approval_id(await their_agent.post("/theirs/refunds", {"charge": "ch_1"}))
    await observe(remit, {"crm_refund": definition()})
    await observe(remit, {"theirs_refund": definition()}, "other")
    await remit.sql("INSERT INTO redirects SELECT organization_id, id, '', now() + interval '1 hour' FROM workloads")
    await remit.sql("""
        INSERT INTO rounds (organization_id, token_hash, workload_id, credential_id, digest, decision_id, number, asked,
                            expires_at)
        SELECT organization_id, '', id, id, '', id, 1, '{}', 'infinity' FROM workloads
    """)
    await remit.sql("""
        INSERT INTO uses (organization_id, counted_for, tool, at, before, after)
        SELECT organization_id, id, '', now(), 0, 1 FROM workloads
    """)
    await remit.sql("""
        INSERT INTO letters (organization_id, credential_id, address, body, expires_at)
        SELECT organization_id, id, '', '', 'infinity' FROM credentials
    """)
    return {row[0] for row in await remit.sql(f"{TABLES} AND NOT relispartition")} - NOT_OF_A_TENANT


@asynccontextmanager
async def serving(remit, organization):
    async with remit.as_weak_role() as weak:
        choose = "SELECT set_config('remit.organization', id::text, false) FROM all_organizations() WHERE name = $1"
        await weak.execute(choose, organization)
        yield weak


async def organizations_in(connection, table):
    column = "id" if table == "organizations" else "organization_id"
    return {row[0] for row in await connection.fetch(f"SELECT {column} FROM {table}")}


async def test_every_table_is_walled_off_but_those_known_to_hold_no_tenants_rows(database_url):
    async with connected(database_url) as owner:
        open_to_all = await owner.fetch(f"{TABLES} AND NOT (relrowsecurity AND relforcerowsecurity)")

    assert {row[0] for row in open_to_all} == NOT_OF_A_TENANT


async def test_a_query_without_a_where_sees_only_its_own_organization(remit, tenant_tables):
    async with remit.as_owner() as owner, serving(remit, "default") as ours, remit.as_weak_role() as nobodys:
        own = await ours.fetchval("SELECT current_organization()")
        for table in IN_USE_BY_BOTH:
            assert len(await organizations_in(owner, table)) == 2, table
        for table in tenant_tables:
            assert await organizations_in(ours, table) == await organizations_in(owner, table) & {own}, table
            assert await organizations_in(nobodys, table) == set(), table


async def test_a_change_without_a_where_touches_only_its_own_organization(remit, agent, tenant_tables):
    async with serving(remit, "other") as theirs:
        assert await theirs.execute("UPDATE workloads SET status = 'suspended'") == "UPDATE 1"
        assert await theirs.execute("DELETE FROM stored_requests") == "DELETE 1"
        await theirs.execute("SELECT revoke_workload($1)", agent.id)

    assert (await agent.get("/crm/contacts/7")).status == 200


async def test_a_row_can_neither_be_put_into_another_organization_nor_point_into_it(remit, agent, neighbour):
    ((ours,),) = await remit.sql("SELECT organization_id FROM workloads")

    async with serving(remit, "other") as theirs:
        with pytest.raises(asyncpg.InsufficientPrivilegeError, match="row-level security"):
            await theirs.execute("INSERT INTO roles (organization_id, name, permissions) VALUES ($1, 'x', '{*}')", ours)
        with pytest.raises(asyncpg.ForeignKeyViolationError):
            await theirs.execute(
                "INSERT INTO declared_tools (workload_id, tool, routes) VALUES ($1, 'x', '{}')", agent.id
            )


async def test_the_wall_holds_even_for_a_role_that_comes_to_own_the_tables(remit, tenant_tables):
    ((weak_role,),) = await remit.sql("SELECT role_name FROM service_login")
    tables = {row[0] for row in await remit.sql(TABLES)} - NOT_OF_A_TENANT

    async with remit.as_owner() as owner, serving(remit, "default") as ours:
        await owner.execute("".join(f"ALTER TABLE {table} OWNER TO {weak_role};" for table in tables))
        own = await ours.fetchval("SELECT current_organization()")
        for table in tables:
            assert await organizations_in(ours, table) <= {own}, table


async def test_a_pooled_connection_does_not_remember_whom_it_last_served(remit, agent):
    async with remit.gateway.database.connection() as reused:
        assert await reused.fetchval("SELECT count(*) FROM workloads") == 0


async def test_another_organizations_admin_finds_nothing_through_the_api(remit, agent, neighbour):
    asked = await refund(agent)
    routes = [
        f"GET /agents/{agent.id}",
        f"DELETE {agent.path}",
        f"POST {agent.path}/credentials",
        f"POST /approvals/{approval_id(asked)}/approve",
        f"GET /decisions/{asked.decision_id}",
        f"DELETE /users/{remit.admin.id}",
    ]

    for route in routes:
        assert (await neighbour.present(*route.split())).status == 404, route
    for listing in ("/agents?all=true", "/approvals", "/decisions"):
        assert (await neighbour.get(listing)).ok()["items"] == [], listing


async def test_another_organizations_upstream_does_not_exist(neighbour, upstream):
    their_agent = await neighbour.agent(tools=["theirs_get_contact"])

    assert (await their_agent.get("/crm/contacts/7")).refusal == (404, "unknown_upstream")
    assert upstream.seen == []
