"""What an export holds, who gets one, and how it fails."""

import csv
import io
import json
from datetime import UTC, datetime

import aiohttp
import pytest

from gateway.control import exports
from gateway.core.moments import parse_span
from gateway.core.seals import spreadsheet
from tests.support.seals import records_in

JSON = {"Content-Type": "application/json"}


def table_of(text):
    return list(csv.DictReader(io.StringIO(text.decode("utf-8-sig"), newline="")))


async def test_an_export_holds_its_organizations_records_in_order_and_is_itself_recorded(audit, remit, agent):
    await remit.found("other")
    await remit.admin.outcome(await agent.patch("/crm/contacts/7", data='{"name": [\r\n"é\u2028"]}', headers=JSON))

    records = records_in(await audit.export())

    ours = "SELECT t.id::text FROM trail t JOIN organizations o ON o.id = organization_id WHERE name = 'default'"
    assert [record["id"] for record in records] == [id for (id,) in await remit.sql(f"{ours} ORDER BY seq")]
    assert (records[-1]["reason"], records[-1]["detail"]["by"]["name"]) == ("trail_exported", remit.admin.email)
    assert await audit.places() == []


async def test_a_range_is_covered_by_whole_seals_and_is_exact_in_csv(audit, remit):
    await audit.write(2)
    ids, _ = await audit.write(5)
    await audit.write(2)
    (since,), (until,) = await remit.sql("SELECT at FROM trail WHERE id IN ($1, $2) ORDER BY seq", ids[1], ids[3])
    times = "--since", since.isoformat(), "--until", until.isoformat()

    assert [record["id"] for record in records_in(await audit.export(*times))] == ids
    assert await audit.places(*times) == []
    as_csv = (await audit.run("export", "--format", "csv", *times)).stdout_bytes
    assert [row["id"] for row in table_of(as_csv)] == ids[1:4]
    assert await audit.places("--since", "2999-01-01") == await audit.places("--until", "1999-01") == []
    await audit.run("export", "--since", "today", "--until", "2d", status=2)


async def test_a_decision_in_csv_says_who_did_what_and_runs_no_formula(audit, remit, agent):
    reply = await agent.post("/crm/refunds", {"charge": "=1+1", "amount": 5})

    table = table_of((await audit.run("export", "--format", "CSV")).stdout_bytes)

    (row,) = (row for row in table if row["id"] == reply.decision_id)
    assert (row["agent"], row["person"], row["verdict"]) == (agent.key, remit.admin.email, "step_up")
    assert row["resource"] == "'=1+1"


@pytest.mark.parametrize(
    "text", ["=1", "+1", "-1", "@a", " =1", "\t=1", "\r=1", " " * 99 + "=1", "＝1", "a;=1", "a\n=1"]
)
def test_no_cell_begins_a_formula_whatever_the_separator(text):
    fields = dict.fromkeys(["agent_id", "verdict", "reason"]) | {"seq": 1, "id": "0" * 32, "at": "", "kind": ""}
    line = json.dumps(fields | {"tool": text, "detail": {}}, separators=(",", ":")).encode()

    (row,) = table_of(spreadsheet.heading() + spreadsheet.rows([line]))

    assert row["tool"].replace("'", "") == text
    assert not any(part.lstrip().startswith(tuple("=+-@＝")) for part in row["tool"].replace("\n", ";").split(";"))


async def test_it_needs_the_permission_to_begin_and_to_go_on(audit, remit, monkeypatch):
    await audit.run("export", token=(await remit.admin.add_person()).token, status=4)
    auditor, written = await remit.admin.add_person("trail:read"), exports.Export.as_csv

    async def with_a_demotion_midway(export):
        async for piece in written(export):
            yield piece
            await remit.sql("UPDATE roles SET permissions = '{}' WHERE name = $1", auditor.role)

    monkeypatch.setattr(exports.Export, "as_csv", with_a_demotion_midway)

    result = await audit.run("export", "--format", "csv", token=auditor.token, status=7)
    assert "incomplete" in result.stderr
    assert table_of(result.stdout_bytes) == []
    await remit.sql("UPDATE roles SET permissions = '{trail:read}' WHERE name = $1", auditor.role)
    with pytest.raises(aiohttp.ClientPayloadError):
        await auditor.get("/trail/export?format=csv")


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("2026-12", "2026-12-01T00:00Z", "2026-12-31T23:59:59.999999Z"),
        (" 2026/3/7 ", "2026-03-07T00:00Z", "2026-03-07T23:59:59.999999Z"),
        ("Yesterday", "2027-01-09T00:00Z", "2027-01-09T23:59:59.999999Z"),
        ("2026-03-07 14:30", "2026-03-07T14:30Z", None),
        ("2026-03-07t14:30+02:00", "2026-03-07T12:30Z", None),
        ("2026-03-07 14:30 UTC", "2026-03-07T14:30Z", None),
        ("7d", "2027-01-03T12:00Z", None),
        ("2 hours ago", "2027-01-10T10:00Z", None),
    ],
)
def test_times_are_read_as_people_type_them(text, first, last):
    now = datetime(2027, 1, 10, 12, tzinfo=UTC)

    assert parse_span(text, now) == (datetime.fromisoformat(first), datetime.fromisoformat(last or first))


@pytest.mark.parametrize("text", ["", "7", "2026-13", "03/07/2026", "99999999999d", "9999-12", "14:00"])
def test_what_is_no_time_or_could_be_two_is_refused(text):
    with pytest.raises(ValueError, match="expected a time"):
        parse_span(text, datetime.now(UTC))
