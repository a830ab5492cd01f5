"""How a description may be saved, and which other files it may draw on."""

import asyncio
import json

import pytest
import yaml
from aiohttp import web

from gateway.catalogue.problems import InvalidFile
from gateway.importers.drafts import CannotImport
from tests.support.descriptions import description, imported, posting, saved

ANCHORED = """openapi: 3.0
paths:
  /a:
    get: &first
      operationId: a
      summary: |
        Two
        lines
      parameters: [{name: on, in: query, schema: {enum: [no, 7], default: }}]
  /b:
    get: {<<: *first, operationId: b}
"""
FIRST = {
    "summary": "Two\nlines\n",
    "parameters": [{"name": "on", "in": "query", "schema": {"enum": ["no", 7], "default": None}}],
}
CLEAN = description({f"/{name}": {"get": FIRST | {"operationId": name}} for name in "ab"})
LEAK = {"properties": {"leaked": {}}}


def test_a_bom_crlf_and_anchors_change_nothing(tmp_path):
    expected = imported(tmp_path, CLEAN).text
    forms = [
        (ANCHORED, "api.yaml"),
        (yaml.dump(CLEAN, sort_keys=False), "api.yml"),
        (json.dumps(CLEAN, indent="\t"), "api.json"),
    ]
    for text, name in forms:
        for content in (text, "\ufeff" + text.replace("\n", "\r\n"), text.encode("utf-16")):
            assert imported(tmp_path, content, name).text == expected


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20)),
            "aliases are expanded",
        ),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)), "nested more than"),
        ("a: &a [*a]", "no such &anchor"),
        ("a: " + "[" * 100_000, "nested more than|nesting depth"),
        ('{"a":' * 100_000, "nested more than"),
        ('{"a":' * 100 + "1" + "}" * 100, "nested more than"),
        ('{"paths": {"/a": {}, "/a": {}}}', "given twice"),
        (
            f"openapi: 3.0.0\nx: &x {{get: {{summary: {'x' * 4000}}}}}\npaths:\n"
            + "".join(f"  /p{n}: *x\n" for n in range(2000)),
            "too large to import",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bombs_and_endless_nesting_are_refused(tmp_path, content, told):
    with pytest.raises((InvalidFile, CannotImport), match=told):
        imported(tmp_path, content, "api.yaml")


def test_references_start_from_the_file_that_holds_them(tmp_path):
    (tmp_path / "my parts").mkdir()
    (tmp_path / "my parts/path.json").write_text(json.dumps(posting({"$ref": "pet.yaml#/a~1b"})))
    (tmp_path / "my parts/pet.yaml").write_text("a/b: {properties: {n: {$ref: '../api.json#/x-number'}}}")
    content = description({"/a": {"$ref": "my%20parts/path.json"}}) | {"x-number": {"type": "number"}}

    assert imported(tmp_path, content).tools["add"]["input_schema"]["properties"] == {"n": {"type": "number"}}


def test_nothing_outside_the_folder_is_read_unasked(tmp_path):
    (outside := tmp_path / "outside.json").write_text(json.dumps(LEAK))
    (folder := tmp_path / "api").mkdir()
    (folder / "link.json").symlink_to(outside)
    for reference in ("../outside.json", "%2E%2E/outside.json", "link.json", str(outside), outside.as_uri()):
        content = description({"/a": posting({"$ref": reference})})

        unasked = imported(folder, content)

        assert "leaked" not in unasked.text and "--allow-folder" in unasked.warnings
        assert "leaked" in imported(folder, content, folders=[tmp_path]).text


def test_each_further_file_that_is_read_is_named(tmp_path):
    saved(tmp_path, {"$ref": "inner.json"}, "parts/outer.json")
    saved(tmp_path, LEAK, "parts/inner.json")

    made = imported(tmp_path, description({"/a": posting({"$ref": "parts/outer.json"})}))

    for told in ("Also read parts/outer.json.", "Also read parts/inner.json."):
        assert told in made.warnings and told in made.text
    assert made.warnings.count("Also read") == 2


def test_no_dot_file_is_read_and_no_dot_folder_unless_it_is_named(tmp_path):
    folder = tmp_path / ".specs"
    for name in (".creds.json", ".docker/config.json", "plain.json"):
        saved(folder, LEAK, name)
    (folder / "link.json").symlink_to(folder / ".creds.json")

    def referring_to(reference, **allowed):
        return imported(folder, description({"/a": posting({"$ref": reference})}), **allowed)

    for reference in (".creds.json", "%2Ecreds.json", ".docker/config.json", "link.json"):
        made = referring_to(reference)
        assert "leaked" not in made.text and "dot file" in made.warnings
    assert "leaked" in referring_to("./plain.json").text
    assert "leaked" in referring_to(".docker/config.json", folders=[folder / ".docker"]).text


async def test_the_network_is_used_only_for_an_origin_that_is_allowed(tmp_path, aiohttp_raw_server):
    (local := tmp_path / "local.json").write_text(json.dumps(LEAK))
    asked = []

    async def serve(request):
        asked.append(request.path)
        if request.path == "/moved":
            return web.Response(status=302, headers={"Location": "/elsewhere"})
        return web.json_response({"properties": {"fetched": {"$ref": local.as_uri()}, "m": {"$ref": "moved"}}})

    origin = f"http://127.0.0.1:{(await aiohttp_raw_server(serve)).port}"
    content = description({"/a": posting({"$ref": f"{origin}/pet.json"})})

    unasked = await asyncio.to_thread(imported, tmp_path, content)
    assert asked == [] and "--allow-origin" in unasked.warnings

    allowed = await asyncio.to_thread(imported, tmp_path, content, origins=[origin])
    assert asked == ["/pet.json", "/moved"]
    assert f"Also read {origin}/pet.json." in allowed.warnings
    assert "fetched" in allowed.text and "leaked" not in allowed.text
