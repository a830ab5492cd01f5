"""Whatever the database's superuser does to sealed records, `verify` names the place."""

import re

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gateway import metrics
from gateway.core.seals import documents
from gateway.core.seals.records import Hashed
from gateway.store.seals import LINE
from tests.support.seals import places_in

EDITS = [
    """detail = '{"by":{"kind":"host"},"more":1}'""",
    "reason = 'other'",
    "verdict = 'allow'",
    "tool = ''",
    "kind = 'outcome'",
    "agent_id = id",
    "at = at + interval '1 microsecond'",
    "at = (at::text || ' BC')::timestamptz",
]


def faults(kind):
    return metrics.REGISTRY.get_sample_value("remit_seal_faults_total", {"fault": kind}) or 0


async def test_an_edit_to_any_column_names_its_record(audit):
    ids, seal = await audit.write(len(EDITS) + 2)
    assert await audit.places() == []

    edits = dict(zip(ids[1:], EDITS, strict=False))
    await audit.tamper("".join(f"UPDATE trail SET {edit} WHERE id = '{id}';" for id, edit in edits.items()))

    assert await audit.places() == [("edited", seal, id) for id in edits]
    said = (await audit.run("verify", status=1)).stdout
    assert re.search(rf"Seal {seal}: The record {ids[1]} of 2\S+Z was edited", said)
    assert said.endswith(f"NOT INTACT: {len(EDITS)} problems.\n")


async def test_a_refusal_turned_into_an_allow_is_named(audit, agent):
    refused = (await agent.get("/crm/debug/vars")).decision_id
    await audit.write()

    await audit.tamper(f"UPDATE trail SET verdict = 'allow' WHERE id = '{refused}'")

    assert [(kind, record) for kind, _, record in await audit.places()] == [("edited", refused)]


async def test_a_deleted_record_is_named_by_its_neighbour_and_the_end_of_its_id(audit):
    ids, seal = await audit.write(5)

    await audit.tamper(f"DELETE FROM trail WHERE id = '{ids[2]}'")

    assert await audit.places() == [("missing", seal, ids[1])]
    assert f"(…{ids[2][-4:]})" in (await audit.verify())["problems"][0]["text"]


@pytest.mark.parametrize("seq", ["seq", "-5"], ids=["beside another", "before all"])
async def test_an_added_record_is_named(audit, monkeypatch, seq):
    monkeypatch.setattr("gateway.control.exports.RECORDS_A_PAGE", 1)
    ids, seal = await audit.write(3)

    ((added,),) = await audit.remit.sql(f"""
        INSERT INTO trail SELECT organization_id, new_id(), {seq}, at, agent_id, kind, tool, verdict, reason, detail
        FROM trail WHERE id = '{ids[1]}' RETURNING id::text
    """)

    assert await audit.places() == [("added", seal if seq == "seq" else 1, added)]


async def test_two_records_that_changed_places_are_both_named(audit):
    ids, seal = await audit.write(6)
    pair = f"id IN ('{ids[1]}', '{ids[4]}')"

    await audit.tamper(f"UPDATE trail SET seq = (SELECT sum(seq) FROM trail WHERE {pair}) - seq WHERE {pair}")

    assert await audit.places() == [("moved", seal, ids[4]), ("moved", seal, ids[1])]


async def test_a_cut_tail_shows_at_once_and_after_sealing_has_gone_on(audit, remit):
    await audit.write(2)
    ids, first = await audit.write(2)
    _, last = await audit.write(2)
    before = faults("kept_seal_missing")

    # As a restored backup would, it winds the sequence back too.
    await audit.tamper(f"""
        DELETE FROM seals WHERE number >= {first};
        DELETE FROM trail WHERE seq >= (SELECT seq FROM trail WHERE id = '{ids[0]}');
        SELECT setval('trail_order', max(seq)) FROM trail
    """)

    assert await audit.places() == [("cut", first, None)]
    assert faults("kept_seal_missing") > before
    await audit.write(20)
    ((now,),) = await remit.sql("SELECT now()")
    await audit.write(20)
    assert await audit.places() == [("cut", first, None)]
    assert f"Seals {first} to {last} are missing" in (await audit.verify())["problems"][0]["text"]
    assert await audit.places("--since", now.isoformat()) == []


async def test_deleting_seals_does_not_get_an_edited_record_sealed_unnoticed(audit):
    await audit.write()
    ids, seal = await audit.write(2)

    await audit.tamper(f"DELETE FROM seals WHERE number >= {seal}; UPDATE trail SET tool = 'x' WHERE id = '{ids[0]}'")

    assert await audit.places() == [("cut", seal, None)]


async def test_a_seal_taken_from_the_middle_leaves_its_records_unsealed(audit):
    await audit.write()
    ids, seal = await audit.write(2)
    await audit.write()

    await audit.tamper(f"DELETE FROM seals WHERE number = {seal}")

    assert await audit.places() == [("unsealed", None, ids[0]), ("cut", seal, None)]


async def test_history_rewritten_under_an_attackers_key_is_named_where_it_begins(audit, remit):
    await audit.write()
    ids, first = await audit.write(2)
    _, last = await audit.write(2)
    attacker, seals = Ed25519PrivateKey.generate(), await audit.seals()

    await audit.tamper(f"DELETE FROM trail WHERE id = '{ids[0]}'")
    previous, rewriting = seals[first - 2], ""
    for seal in (signed.body for signed in seals[first - 1 :]):
        query = f"SELECT seq, id, sha256(convert_to({LINE}, 'UTF8')) FROM trail WHERE seq > $1 AND seq <= $2 ORDER BY 1"
        months = documents.months_of(Hashed(*row) for row in await remit.sql(query, seal.after_seq, seal.last_seq))
        forged = msgspec.structs.replace(seal, months=months, previous=documents.link_to(previous))
        previous = documents.sign(forged, attacker)
        rewriting += f"UPDATE seals SET line = '{previous.line.decode()}' WHERE number = {seal.number};"
    await audit.tamper(rewriting)

    assert await audit.places() == [("key", first, None), ("chain", last + 1, None)]
    assert {"key": previous.key, "trusted": False} in (await audit.verify())["keys"]


async def test_false_times_on_seals_cannot_take_damage_out_of_a_range(audit, remit):
    await audit.write()
    ((since,),) = await remit.sql("SELECT now()")
    ids, seal = await audit.write(2)
    await audit.write()

    await audit.tamper(f"""
        UPDATE seals SET at = '{since}'::timestamptz - interval '1 microsecond' WHERE number = {seal};
        DELETE FROM trail WHERE id = '{ids[1]}'
    """)

    assert places_in(await audit.verify("--since", since.isoformat())) == [("missing", seal, ids[0])]


async def test_winding_the_sequence_back_does_not_hide_new_records_behind_old_seals(audit, remit):
    await audit.write(20)
    ((since,),) = await remit.sql("SELECT now()")
    before = faults("order_rewound")

    await audit.tamper("SELECT setval('trail_order', 1)")

    assert [kind for kind, *_ in places_in(await audit.verify("--since", since.isoformat()))] == ["added"]
    assert faults("order_rewound") > before


async def test_no_export_is_given_while_the_database_swallows_seals(audit):
    await audit.tamper("""
        CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER swallow BEFORE INSERT ON seals FOR EACH ROW EXECUTE FUNCTION swallow()
    """)

    assert (await audit.run("verify", status=7)).stdout == ""
