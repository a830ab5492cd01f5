"""Verifying an export that someone has handled, with no gateway to ask."""

import json
import re

import pytest

from tests.support.processes import Host
from tests.support.seals import places_in


@pytest.fixture
async def exported(audit):
    """The lines, the ids of four records in one seal, where the first of them is, and that seal's number."""
    await audit.write()
    ids, seal = await audit.write(4)
    lines = await audit.export()
    return lines, ids, next(n for n, line in enumerate(lines) if ids[0].encode() in line), seal


async def test_a_file_that_is_cut_at_any_line_or_within_one_fails(audit, exported):
    lines, *_ = exported

    for length in range(1, len(lines)):
        for cut in (lines[:length], [*lines[:length], lines[length][:-9]]):
            assert places_in(await audit.verify(audit.saved(cut)))[-1][0] == "cut"


async def test_each_change_to_a_file_is_named(audit, exported):
    lines, ids, at, seal = exported
    first, second, third, fourth, its_seal = lines[at : at + 5]

    for changed, named in [
        ([first, second.replace(b"noted", b"other"), third, fourth, its_seal], [("edited", seal, ids[1])]),
        ([first, fourth, its_seal], [("missing", seal, ids[0])]),
        ([first, second, second, third, fourth, its_seal], [("added", seal, ids[1])]),
        ([first, third, second, fourth, its_seal], [("moved", seal, ids[2]), ("moved", seal, ids[1])]),
        ([first, b"\xff[[[", second, third, fourth, its_seal], [("unreadable", None, None)]),
        (
            [first, second, third, fourth, its_seal.replace(b'"at":"2', b'"at":"1')],
            [("signature", seal, None), ("chain", seal + 1, None)],
        ),
    ]:
        assert places_in(await audit.verify(audit.saved([*lines[:at], *changed, *lines[at + 5 :]]))) == named
    assert places_in(await audit.verify(audit.saved([*lines, first]))) == [("unsealed", None, ids[0])]
    renamed = [lines[0].replace(b'"default"', b'"another"'), *lines[1:]]
    assert places_in(await audit.verify(audit.saved(renamed))) == [("signature", None, None)]


async def test_a_byte_order_mark_and_windows_line_ends_do_no_harm(audit, exported):
    lines, *_ = exported
    file = audit.saved([b"\xef\xbb\xbf" + lines[0] + b"\r", *(line + b"\r" for line in lines[1:]), b"\r"])

    assert (await audit.verify(file))["intact"]


async def test_what_is_no_export_is_refused_in_words(audit, exported):
    for lines in ([], [b"[]"], exported[0][1:], await audit.export("--format", "csv")):
        assert "header" in (await audit.run("verify", audit.saved(lines), status=1)).stderr
    assert "Cannot read" in (await audit.run("verify", audit.folder / "absent", status=2)).stderr


async def test_a_pin_accepts_only_its_key(audit, exported):
    file, (key,) = audit.saved(exported[0]), audit.sealer.keys.trusted()

    assert (await audit.verify(file, "--key", key.upper()))["keys"] == [{"key": key, "trusted": True}]
    assert places_in(await audit.verify(file, "--key", "ab" * 32)) == [("key", None, None), ("key", 1, None)]
    for not_a_key in (key[:16], ""):
        await audit.run("verify", file, "--key", not_a_key, status=2)


async def test_a_rotated_key_signs_without_a_restart_and_the_old_one_stays_trusted(audit, exported):
    (old,) = audit.sealer.keys.trusted()

    new = json.loads(await audit.on_host("rotate-key", "--json"))["key"]

    assert await audit.on_host("keys") == f"{new}\tsigning\n{old}\tretired\n"
    report = await audit.verify()
    assert report["intact"]
    assert {signer["key"] for signer in report["keys"]} == {old, new}
    assert (await audit.seals())[-1].key == new
    assert (await audit.verify("--key", old, "--key", new))["intact"]
    assert places_in(await audit.verify("--key", new)) == [("key", 1, None)]


async def test_a_file_is_verified_without_importing_the_server(audit, exported, tmp_path):
    async with Host.opened(tmp_path) as host:
        host.environment["PYTHONPROFILEIMPORTTIME"] = "1"
        process = await host.run("trail", "verify", str(audit.saved(exported[0])))

        assert process.ok().endswith("Intact.\n")
        imported = set(re.findall(r"\| +([\w.]+)$", process.err, re.MULTILINE))
    assert "gateway.core.seals.verifier" in imported
    assert not imported & {"aiohttp", "asyncpg", "gateway.store", "gateway.control", "gateway.catalogue"}
