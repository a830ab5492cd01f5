"""By the database's own catalogue, the weak role has no way past the wall but the few that are meant."""

import secrets

import pytest

from gateway.store import migrate
from tests.support.postgres import connected

# These hold no organization's rows.
NOT_OF_A_TENANT = {"challenges", "migrations", "password_guesses"}
# These run as the owner on purpose. Read what a function gives away before adding it.
MEANT_TO_CROSS = {
    "all_organizations",
    "extend_trail",
    "find_credentials",
    "gauges",
    "organization_of_key",
    "organizations_of_email",
    "organizations_to_notify",
}
WALL = "({} = ( SELECT current_organization() AS current_organization))"

NOT_BUILT_IN = "(SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema')"
RELATIONS = f"""
    SELECT relname, relkind::text, relispartition, relrowsecurity AND relforcerowsecurity AS forced,
           pg_has_role(relowner, 'MEMBER') OR has_table_privilege(c.oid, 'TRUNCATE, TRIGGER') AS commanded,
           has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(c.oid, 'DELETE') AS granted,
           coalesce(reloptions && '{{security_invoker=true,security_invoker=on}}', false) AS as_invoker,
           EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'organization_id') AS of_tenant,
           ARRAY(
               SELECT rule
               FROM pg_policy, unnest(ARRAY[pg_get_expr(polqual, c.oid), pg_get_expr(polwithcheck, c.oid)]) rule
               WHERE polrelid = c.oid AND polpermissive AND rule IS NOT NULL
                 AND polroles && ARRAY[0, current_user::regrole::oid]::oid[]
           ) AS rules
    FROM pg_class c WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relnamespace IN {NOT_BUILT_IN}
"""
DEFINERS = f"""
    SELECT proname, 'search_path=pg_catalog, remit, pg_temp' = ANY (proconfig) AS pinned,
           has_function_privilege('public', oid, 'EXECUTE') AS public
    FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE') AND pronamespace IN {NOT_BUILT_IN}
"""


def is_walled(relation):
    if relation["commanded"]:
        return False
    if relation["relname"] in NOT_OF_A_TENANT:
        return not relation["of_tenant"]
    if relation["relkind"] not in "rp":
        return relation["as_invoker"] or not relation["granted"]
    if not (relation["of_tenant"] or relation["granted"]):
        return True
    # Permissive policies add up, so each one that applies must be the wall.
    column = "id" if relation["relname"] == "organizations" else "organization_id"
    return relation["forced"] and set(relation["rules"]) <= {WALL.format(column)}


async def gaps(weak):
    relations, definers = await weak.fetch(RELATIONS), await weak.fetch(DEFINERS)
    assert any(relation["relispartition"] for relation in relations)
    return sorted(
        [relation["relname"] for relation in relations if not is_walled(relation)]
        + [name for name, pinned, public in definers if name not in MEANT_TO_CROSS or public or not pinned]
    )


@pytest.fixture(params=["SUPERUSER", "CREATEROLE"])
async def connections(postgres, request):
    """Of the owner and of the weak role, to a database that such an owner migrated."""
    name = f"owner_{secrets.token_hex(4)}"
    await postgres.execute(f"CREATE ROLE {name} LOGIN {request.param}")
    async with postgres.database("template0", name) as url:
        login = (await migrate.prepare(url)).service
        async with (
            connected(url, server_settings={"search_path": "remit"}) as owner,
            connected(**login.arguments) as weak,
        ):
            yield owner, weak


async def test_the_weak_role_can_read_nothing_across_organizations(connections):
    _, weak = connections

    assert await gaps(weak) == []
    powers = (
        "SELECT rolsuper, rolbypassrls, rolcreaterole, rolreplication FROM pg_roles WHERE pg_has_role(oid, 'MEMBER')"
    )
    assert [tuple(row) for row in await weak.fetch(powers)] == [(False,) * 4]
    assert not await weak.fetchval("SELECT has_schema_privilege('remit', 'CREATE')")


async def test_each_kind_of_gap_would_be_found(connections):
    owner, weak = connections
    known = await gaps(weak)

    await owner.execute("""
        CREATE TABLE bare (organization_id uuid);
        CREATE TABLE public.elsewhere (note text);
        CREATE TABLE trail_old PARTITION OF trail FOR VALUES FROM (MINVALUE) TO (first_id('2000-01-01'));
        CREATE VIEW as_owner AS SELECT * FROM people;
        CREATE VIEW as_caller WITH (security_invoker = true) AS SELECT * FROM people;
        CREATE MATERIALIZED VIEW copied AS SELECT * FROM people;
        CREATE FUNCTION everyone() RETURNS SETOF people LANGUAGE sql SECURITY DEFINER AS 'TABLE remit.people';
        CREATE POLICY wide ON roles FOR SELECT USING (true);
        ALTER TABLE keys NO FORCE ROW LEVEL SECURITY;
        GRANT SELECT ON public.elsewhere, as_owner, as_caller, copied TO PUBLIC;
        GRANT SELECT (password) ON service_login TO PUBLIC;
    """)

    made = ["as_owner", "bare", "copied", "elsewhere", "everyone", "keys", "roles", "service_login", "trail_old"]
    assert await gaps(weak) == sorted(known + made)
