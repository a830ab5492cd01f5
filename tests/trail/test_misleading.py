"""A superuser leaves the seals alone, and tries to have the gateway sign what is false."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import msgspec

from gateway.control import sealing
from gateway.core.seals import documents
from gateway.store import organizations
from tests.support.clients import eventually
from tests.support.seals import Audit, places_in
from tests.support.stack import Stack
from tests.trail.test_tampering import faults

WALLED_TABLES = """
    SELECT relname FROM pg_attribute JOIN pg_class ON oid = attrelid
    WHERE attname = 'organization_id' AND relkind IN ('r', 'p') AND NOT relispartition
    AND relnamespace = 'remit'::regnamespace
"""
OLD_MONTH = "CREATE TABLE trail_2020_03 PARTITION OF trail FOR VALUES FROM (MINVALUE) TO (first_id('2020-04-01Z'))"


def clock_moved(monkeypatch, **by):
    class Moved(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + timedelta(**by)

    monkeypatch.setattr(sealing, "datetime", Moved)


async def test_a_trail_that_is_sealed_afresh_under_a_new_id_does_not_verify(audit, remit):
    await audit.write(3)
    former, new, before = (await audit.verify())["organization_id"], uuid4(), faults("kept_seal_missing")

    moves = [f"UPDATE {table} SET organization_id = '{new}';" for (table,) in await remit.sql(WALLED_TABLES)]
    await audit.tamper(f"DELETE FROM seals; UPDATE organizations SET id = '{new}'; {''.join(moves)}")

    assert await audit.places() == await audit.places("--since", "1h") == [("replaced", None, None)]
    said = (await audit.run("verify", status=1)).stdout
    assert f"The trail of default ({new})" in said and former in said
    assert faults("kept_seal_missing") > before


async def test_a_new_database_with_an_old_state_dir_works_and_says_what_to_do(start_remit, postgres, tmp_path, caplog):
    async with postgres.database() as url, Stack.started(tmp_path, url, "", "") as old:
        former = (await Audit(old, tmp_path).verify())["organization_id"]
    remit = await start_remit()
    audit, kept = Audit(remit, tmp_path), remit.gateway.settings.state_dir / "seals"

    async def told():
        return [record.fields for record in caplog.records if record.msg == "seal_fault"]

    gone, *_ = await eventually(told)
    assert (str(gone["organization"]), gone["fault"]) == (former, "kept_seal_missing")
    assert f"move {kept} away" in gone["mend"]
    assert (await (await remit.admin.agent()).get("/crm/contacts/7")).status == 200
    assert "moves the folder 'seals'" in (await audit.run("verify", status=1)).stdout

    kept.rename(tmp_path / "seals-of-the-old-database")
    assert await audit.places() == []


async def test_a_backdated_record_is_named_unless_it_is_of_a_kind_that_comes_late(audit, remit):
    await audit.write()
    await remit.sql(OLD_MONTH)
    ((since,),) = await remit.sql("SELECT now()")

    forged, *_ = await remit.sql("""
        INSERT INTO trail (organization_id, id, at, kind, verdict, reason, detail)
        SELECT id, new_id(at), at, kind, verdict, reason, '{}' FROM organizations, (VALUES
            ('2020-03-05Z'::timestamptz, 'decision', 'allow', 'cannot_decide'),
            ('2020-03-05Z', 'decision', 'deny', 'cannot_decide'),
            ('2020-03-05Z', 'outcome', NULL, NULL),
            (now() - interval '5 minutes', 'decision', 'allow', 'allowed')
        ) it (at, kind, verdict, reason) RETURNING id::text
    """)

    for options in ((), ("--since", since.isoformat())):
        assert [(kind, record) for kind, _, record in await audit.places(*options)] == [("backdated", forged["id"])]


async def test_an_old_backlog_in_parts_is_not_backdated_and_its_wait_is_reported(audit, monkeypatch):
    await audit.write()
    clock_moved(monkeypatch, hours=1)

    await audit.write(documents.MOST_RECORDS + 1)

    report = await audit.verify("--until", datetime.now(UTC).isoformat())
    assert report["intact"] and report["records"] > documents.MOST_RECORDS
    assert 3600 <= report["longest_wait_seconds"] < 3900


async def test_no_export_is_given_while_sealing_is_stalled(audit, monkeypatch):
    monkeypatch.setattr("gateway.control.exports._PAUSE_SECONDS", 0)
    await audit.write()

    await audit.tamper("""
        CREATE OR REPLACE FUNCTION settled_seq(organization uuid, after bigint) RETURNS bigint LANGUAGE sql RETURN after
    """)

    assert (await audit.run("export", status=7)).stdout == ""


async def test_a_false_clock_in_the_database_cannot_take_damage_out_of_a_range(audit, remit):
    await audit.write()
    ((since,),) = await remit.sql("SELECT now()")
    ids, seal = await audit.write(3)
    await audit.tamper(f"""
        DELETE FROM trail WHERE id = '{ids[1]}';
        ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO true_clock;
        CREATE FUNCTION clock_timestamp() RETURNS timestamptz RETURN '{since}'::timestamptz - interval '1 microsecond'
    """)
    await remit.gateway.database._pool.expire_connections()

    await audit.write(at="true_clock()")

    assert (await audit.seals())[-1].body.at > since
    assert places_in(await audit.verify("--since", since.isoformat())) == [("missing", seal, ids[0])]


async def test_a_seals_time_does_not_go_back_with_the_hosts_clock_and_the_range_stays_whole(audit, remit, monkeypatch):
    _, first = await audit.write()
    ((since,),) = await remit.sql("SELECT now()")
    clock_moved(monkeypatch, minutes=-5)

    (written,), second = await audit.write()

    seals = await audit.seals()
    assert seals[second - 1].body.at == seals[first - 1].body.at
    assert written.encode() in b"".join(await audit.export("--since", since.isoformat()))


async def test_a_seal_must_begin_where_the_one_before_it_ends(audit, remit):
    await audit.write()
    last = (await audit.seals())[-1]
    (organization,) = await organizations.everyone(remit.gateway.database)
    beyond = last.body.last_seq + 1
    skipping = msgspec.structs.replace(
        last.body, number=last.body.number + 1, previous=documents.link_to(last), after_seq=beyond, months={}
    )

    line = documents.sign(skipping, audit.sealer.keys.signer()).line.decode()
    await remit.sql(
        "INSERT INTO seals VALUES ($1, $2, $3, now(), $4)", organization.id, skipping.number, skipping.last_seq, line
    )

    assert await audit.places() == [("chain", skipping.number, None)]
