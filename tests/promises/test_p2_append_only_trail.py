"""P2: every decision on an authenticated call is recorded, and no record can be edited or deleted."""

import asyncpg
import pytest

from tests.support.refunds import refund

EDITS = ["UPDATE {} SET verdict = 'allow'", "DELETE FROM {}", "TRUNCATE {}"]


async def whole_trail(remit):
    return await remit.sql("SELECT id, seq, verdict, detail::text FROM trail ORDER BY seq")


async def partitions(remit):
    found = await remit.sql("SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'trail'::regclass")
    assert found
    return [row[0] for row in found]


async def test_every_verdict_is_in_the_trail_by_the_time_the_caller_hears_it(remit, agent):
    async def recorded(request):
        reply = await request
        found = await remit.sql("SELECT verdict, reason FROM trail WHERE id = $1", reply.decision_id)
        return [tuple(row) for row in found]

    assert await recorded(agent.get("/crm/contacts/7")) == [("allow", "allowed")]
    assert await recorded(refund(agent)) == [("step_up", "approval_required")]
    assert await recorded(agent.get("/crm/debug/vars")) == [("deny", "route_refused")]
    assert await recorded(agent.get("/nowhere")) == [("deny", "unknown_upstream")]
    assert await recorded(agent.get("/crm/contacts/../export")) == [("deny", "ambiguous_request")]
    assert await recorded(agent.post("/_remit/sessions", {})) == [("deny", "malformed_request")]
    assert await recorded(agent.get("/crm/export")) == [("quarantine", "tool_undeclared")]
    assert await recorded(agent.get("/_remit/whoami")) == [("deny", "agent_quarantined")]
    await remit.sql("UPDATE people SET offboarded_at = now()")
    assert await recorded(agent.get("/crm/contacts/7")) == [("revoke", "delegator_gone")]
    assert await recorded(agent.get("/crm/contacts/7")) == [("deny", "agent_revoked")]


async def test_a_wrong_secret_under_a_real_prefix_leaves_no_record_and_harms_no_agent(remit, agent):
    before = await whole_trail(remit)
    guess = agent.token[:-1] + ("a" if agent.token[-1] != "a" else "b")

    reply = await remit.stranger.get("/crm/export", headers={"Authorization": f"Bearer {guess}"})

    assert reply.refusal == (401, "unauthenticated")
    assert await whole_trail(remit) == before
    assert (await agent.get("/crm/contacts/7")).status == 200


async def test_the_weak_role_has_no_right_to_change_the_trail_or_a_partition(remit, agent):
    before, parts = await whole_trail(remit), await partitions(remit)
    attempts = [edit.format(table) for table in ("trail", *parts) for edit in (*EDITS, "DROP TABLE {}")]
    attempts += [
        f"ALTER TABLE trail DETACH PARTITION {parts[0]}",
        "ALTER TABLE trail DISABLE TRIGGER append_only",
        "SET session_replication_role = replica",
        "SELECT setval('trail_order', 1)",
        "INSERT INTO trail (id, seq, at, kind, detail) VALUES (new_id(), 1, now(), 'event', '{}')",
        "INSERT INTO trail (id, at, kind, detail) SELECT id, at, kind, detail FROM trail "
        "ON CONFLICT (organization_id, id) DO UPDATE SET verdict = 'allow'",
    ]

    async with remit.as_weak_role() as weak:
        await weak.execute("SELECT set_config('remit.organization', id::text, false) FROM all_organizations()")
        assert await weak.fetchval("SELECT count(*) FROM trail") == len(before)
        for attempt in attempts:
            # The triggers raise the same code, so only the wording shows that the grants hold on their own.
            with pytest.raises(asyncpg.InsufficientPrivilegeError, match=r"permission denied|must be owner"):
                await weak.execute(attempt)

    assert await whole_trail(remit) == before


async def test_the_owner_cannot_change_the_trail_by_accident(remit, agent):
    before = await whole_trail(remit)
    filled = (await remit.sql("SELECT tableoid::regclass::text FROM trail"))[0][0]
    attempts = [edit.format(table) for table in ("trail", filled) for edit in EDITS]
    attempts += [f"TRUNCATE {partition}" for partition in await partitions(remit)]

    for attempt in attempts:
        with pytest.raises(asyncpg.InsufficientPrivilegeError, match="append-only"):
            await remit.sql(attempt)

    assert await whole_trail(remit) == before


async def test_the_gateway_keeps_no_connection_but_the_weak_roles(remit, agent):
    (await agent.get("/crm/contacts/7")).ok()

    roles = await remit.sql("""
        SELECT DISTINCT usename = (SELECT role_name FROM service_login) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
    """)

    assert [row[0] for row in roles] == [True]
