"""Importing again."""

import pytest

from gateway.catalogue.load import load
from gateway.importers.drafts import CannotImport
from gateway.importers.openapi import updating
from gateway.importers.openapi.documents import Documents
from tests.support.descriptions import Imported, description, parameter, saved

EDITED = """# Mine.
upstreams:
   api:
      url: https://example.com   # staging
      headers: {Authorization: "Bearer ${API_TOKEN}"}
      refuse: [DELETE /pets, "ANY /admin/{rest*}"]
      tools:
         # Renamed.
         pets: &pets
            route: put /pets
            effect: write
            input_schema: {properties: {old: {}}}
         file: {route: "GET /files/{path*}"}
         fresh:
            route: GET /old
         pet:
            route: GET /pets/{id}
"""
PATHS = {
    "/pets": {"put": {"parameters": [parameter("colour")]}, "delete": {}},
    "/pets/{petId}": {"get": {}},
    "/pets/mine": {"get": {"summary": "Two\n\nlines", "parameters": [parameter("X-Region", "header")]}},
    "/files/{name}": {"get": {}},
    "/files/index": {"get": {}},
    "/admin/users": {"get": {}},
    "/new": {"post": {"operationId": "fresh"}},
}


def updated(folder, text, paths=PATHS):
    documents = Documents(saved(folder, description(paths)))
    return Imported.of(updating.draft(documents, "api", saved(folder, text, "remit.yaml")))


@pytest.mark.parametrize("text", [EDITED, "\ufeff" + EDITED.replace("\n", "\r\n")], ids=["clean", "windows"])
def test_every_line_stays_and_only_what_is_new_and_not_refused_is_added(tmp_path, monkeypatch, text):
    made = updated(tmp_path, text)

    lines = iter(made.text.splitlines(keepends=True))
    assert all(line in lines for line in text.splitlines(keepends=True))
    assert [tool["route"] for tool in made.tools.values()][:-4] == ["GET /pets/mine", "POST /new"]
    assert made.tools["fresh"] == {"route": "GET /old"}
    assert made.text.count("\r\n") in (0, made.text.count("\n"))
    for told in ("kept: fresh", "/admin/users, which", "falls under file", "that pet took", "colour, old"):
        assert told in made.warnings
    assert updated(tmp_path, made.text).text == made.text
    monkeypatch.setenv("API_TOKEN", "secret")
    assert list(load(tmp_path / "remit.yaml").upstreams["api"].groups) == ["api__new", "api__pets"]


@pytest.mark.parametrize(
    ("old", "new", "takes"),
    [
        ("GET /{area}/secrets", "/admin/{name}", True),
        ("HEAD /{area}/secrets", "/admin/{name}", True),
        ("ANY /{area}/secrets/{rest*}", "/admin/{name}", True),
        ("GET /{area}/keys/{id}", "/admin/{+rest}", True),
        ("GET /{area}/keys/{rest*}", "/admin/{+rest}", True),
        ("GET /{area}/{name}.pem", "/admin/key-{id}", True),
        ("GET /{area}/Secrets.json", "/admin/secrets.{format}", True),
        ("GET /{area}/{name}.pem", "/admin/{name}.txt", False),
        ("POST /{area}/secrets", "/admin/{name}", False),
        ("GET /{area}/secrets/all", "/admin/{name}", False),
        ("GET /admin/secrets", "/admin/{name}", False),
        ("GET /admin/{name}", "/{area}/secrets", False),
    ],
)
def test_an_operation_never_takes_refused_calls_and_takes_a_tools_with_a_warning(tmp_path, old, new, takes):
    head = "upstreams:\n  api:\n    url: https://example.com\n    tools:\n      ping: {route: GET /ping}\n"
    paths = {new: {"get": {"operationId": "new"}}}

    refusing = updated(tmp_path, f"{head}    refuse: ['{old}']\n", paths)
    serving = updated(tmp_path, f"{head}      old: {{route: '{old}'}}\n", paths)

    assert ("new" not in refusing.tools, f"from the refused '{old}'" in refusing.warnings) == (takes, takes)
    assert "new" in serving.tools
    assert ("that old took" in serving.warnings, "that old took" in serving.notes("new")) == (takes, takes)


def test_the_files_own_lists_decide_on_headers_and_fields(tmp_path):
    text = EDITED.replace("      refuse:", "      pass_headers: [X-Shop]\n      refuse_params: [act_as]\n      refuse:")
    given = [parameter("X-Shop", "header"), parameter("X-Till", "header"), parameter("act_as"), parameter("run_as")]

    made = updated(tmp_path, text, {"/new": {"get": {"operationId": "new", "parameters": given}}})

    assert made.tools["new"]["header_arguments"] == ["X-Shop"]
    assert '"run_as" may act as another user' in made.warnings and "act_as" not in made.warnings


def test_a_tool_is_marked_for_as_long_as_its_operation_is_gone(tmp_path):
    gone = updated(tmp_path, EDITED).text

    assert f"# {updating.GONE}\n         fresh:" in gone
    assert updating.GONE not in updated(tmp_path, gone, PATHS | {"/old": {"get": {}}}).text


@pytest.mark.parametrize(
    "upstreams",
    [
        "  api: {url: 'https://example.com', tools: {a: {route: GET /a}}}",
        "  api:\n    url: https://example.com\n    tools: &all\n      a: {route: GET /a}\n  twin:\n    tools: *all",
        "  other:\n    url: https://example.com",
    ],
)
def test_a_file_that_cannot_take_the_new_tools_safely_is_refused(tmp_path, upstreams):
    with pytest.raises(CannotImport):
        updated(tmp_path, f"upstreams:\n{upstreams}\n")
