"""Old months leave the database, and what stays still verifies."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gateway.store import migrate
from tests.support.processes import Host
from tests.support.seals import places_in, records_in

MONTHS = {"2020_01": "2020-02-01", "2020_02": "2020-03-01", "2020_03": "2020-04-01"}


@pytest.fixture
async def old(audit, remit):
    """The ids of two records in each of three old months, under one seal. Only outcomes may come so late."""
    for month, end in MONTHS.items():
        bounds = f"FROM (first_id('{month.replace('_', '-')}-01Z')) TO (first_id('{end}Z'))"
        await remit.sql(f"CREATE TABLE trail_{month} PARTITION OF trail FOR VALUES {bounds}")
    written = await remit.sql("""
        INSERT INTO trail (organization_id, id, at, kind, detail)
        SELECT id, new_id(at), at, 'outcome', '{}' FROM organizations, generate_series(0, 5) n,
            LATERAL (SELECT '2020-01-15Z'::timestamptz + n / 2 * interval '1 month' AS at) moment
        ORDER BY n RETURNING id::text
    """)
    await audit.write()
    return [id for (id,) in written]


async def archive(audit, before, *options, status=0):
    return await audit.on_host("archive", "--before", before, "--into", audit.folder / "old", *options, status=status)


async def remaining(remit, ids):
    return [id for (id,) in await remit.sql("SELECT id::text FROM trail WHERE id = ANY ($1) ORDER BY seq", ids)]


async def test_the_files_and_the_rest_verify_and_the_rest_says_what_was_archived(audit, remit, old):
    other = await remit.found("other")

    done = json.loads(await archive(audit, "2020-03", "--json"))

    assert done["months"] == ["2020-01", "2020-02"]
    assert await remaining(remit, old) == old[4:]
    ours, theirs = map(Path, done["files"])
    assert set(old[:4]) <= {record["id"] for record in records_in(ours.read_bytes().splitlines())}
    assert (await audit.verify(ours))["intact"] and (await audit.verify(theirs))["intact"]
    await audit.run("verify", token=other.token)
    assert await audit.places() == []
    where = {"records": 2, "file": ours.name, "sha256": hashlib.sha256(ours.read_bytes()).hexdigest()}
    assert (await audit.verify())["archived"] == [{"month": month, **where} for month in done["months"]]

    assert "Archived 2020-03." in await archive(audit, "2020-04")
    assert (await audit.run("verify")).stdout.count("Archived: ") == 3


async def test_a_month_that_is_gone_without_a_genuine_statement_is_tampering(audit, old):
    await archive(audit, "2020-02")

    await audit.tamper("DROP TABLE trail_2020_02")
    assert [problem["text"][:20] for problem in (await audit.verify())["problems"]] == ["2 records of 2020-02"]

    await audit.tamper("""
        INSERT INTO archived_months
        SELECT organization_id, '2020-02', replace(line, '"2020-01"', '"2020-02"') FROM archived_months
    """)
    assert [kind for kind, *_ in await audit.places()] == ["signature", "missing"]


async def test_archiving_does_not_launder_tampering(audit, remit, old):
    await audit.tamper(f"UPDATE trail SET reason = 'other' WHERE id = '{old[0]}'")

    assert "Nothing was dropped" in await archive(audit, "2020-02", status=1)
    assert await remaining(remit, old) == old

    await archive(audit, "2020-02", "--despite-problems")
    assert await audit.places() == [("archive", None, None)]


async def test_nothing_is_dropped_of_this_month_without_a_file_or_by_the_weak_role(audit, remit, old, monkeypatch):
    assert "a day after its end" in await archive(audit, f"{datetime.now(UTC).year + 1}-01", status=1)
    (audit.folder / "old").write_text("")
    assert "Cannot write" in await archive(audit, "2020-02", status=1)
    with monkeypatch.context() as weak:
        weak.setattr(remit, "database_url", migrate.url_of(remit.gateway.login))
        assert "owner" in await archive(audit, "2020-02", status=1)

    assert await remaining(remit, old) == old


async def test_a_later_statement_does_not_excuse_records_that_are_taken_from_a_file(audit, old):
    (file,) = json.loads(await archive(audit, "2020-02", "--json"))["files"]
    header, *rest = Path(file).read_bytes().splitlines()
    statements = [line for line in await audit.export() if line.startswith(b'{"type":"archived"')]

    gutted = [header, *statements, *(line for line in rest if not any(id.encode() in line for id in old[:2]))]

    assert [kind for kind, *_ in places_in(await audit.verify(audit.saved(gutted)))] == ["archive", "missing"]


async def test_a_file_in_another_folder_gets_no_key_made_and_seals_nothing(audit, remit, old):
    (folder := audit.folder / "elsewhere").mkdir()
    (folder / "remit.yaml").write_text(f"database_url: '{remit.database_url}'\n")
    archiving = "archive", "--before", "2020-02", "--into", "old"

    async with Host.opened(folder) as host:
        for command in (archiving, ("keys",)):
            refused = await host.run("trail", *command)
            assert refused.status == 1 and "no signing key" in refused.err and "--config" in refused.err
        assert not list(folder.rglob("seal*"))

        (await host.run("trail", "rotate-key")).ok()
        refused = await host.run("trail", *archiving)
        assert refused.status == 1 and "Set keys_dir" in refused.err

    assert await remaining(remit, old) == old
    assert await audit.places() == []
