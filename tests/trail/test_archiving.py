"""Old months leave the database, and what stays still verifies."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gateway.store import migrate
from tests.support.seals import records_in

MONTHS = {"2020_01": "2020-02-01", "2020_02": "2020-03-01", "2020_03": "2020-04-01"}


@pytest.fixture
async def old(audit, remit):
    """The ids of two records in each of three old months. One seal covers them all."""
    for month, end in MONTHS.items():
        bounds = f"FROM (first_id('{month.replace('_', '-')}-01Z')) TO (first_id('{end}Z'))"
        await remit.sql(f"CREATE TABLE trail_{month} PARTITION OF trail FOR VALUES {bounds}")
    ids, _ = await audit.write(6, at="'2020-01-15Z'::timestamptz + (generate_series - 1) / 2 * interval '1 month'")
    return ids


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
