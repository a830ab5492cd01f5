"""What a good file means."""

import re
from pathlib import Path

import pytest

from gateway.catalogue.model import Catalogue
from gateway.catalogue.problems import InvalidFile
from gateway.catalogue.values import Address
from tests.catalogue.files import endpoint, in_tool, in_upstream, loaded, problems

STARTER = Path(__file__).parents[2] / "config" / "starter.yaml"


@pytest.mark.parametrize(
    ("route", "more", "effect", "permission"),
    [
        ("GET /a", "", "read", "crm:read"),
        ("[HEAD /a, OPTIONS /a]", "", "read", "crm:read"),
        *((f"{method} /a", "", "irreversible", "crm:write") for method in ("POST", "PUT", "PATCH", "DELETE", "ANY")),
        ("[GET /a, POST /a]", "", "irreversible", "crm:write"),
        ("POST /a", "effect: read", "read", "crm:read"),
        ("GET /a", "effect: Write", "write", "crm:write"),
        ("POST /a", "permission: billing:refund", "irreversible", "billing:refund"),
        ("GET /a", "permission: none", "read", None),
    ],
)
def test_effect_and_permission_default_to_the_safe_ones(tmp_path, route, more, effect, permission):
    tool = endpoint(tmp_path, in_tool(more, route)).tool

    assert (tool.effect, tool.permission) == (effect, permission)


def test_a_method_may_be_written_in_lower_case(tmp_path):
    tool = endpoint(tmp_path, in_tool(route="get  /x")).tool

    assert (tool.routes, tool.effect) == (("GET /x",), "read")


@pytest.mark.parametrize("word", ["off", "no", "on", "true", "010", "1e3", "2030-01-01"])
def test_a_bare_word_stays_the_word(tmp_path, word):
    content = in_upstream(f"headers: {{X-Mode: {word}}}\ntools:\n  {word}: {{route: GET /a, description: {word}}}")

    upstream = loaded(tmp_path, content).upstreams["crm"]

    assert upstream.server.secret_headers == (("X-Mode", word),)
    assert upstream.endpoints[f"crm_{word}"].description == word


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("1.5m", 90), ("2 Minutes", 120), ("500ms", 0.5), ("1h", 3600)]
)
def test_a_length_of_time_may_have_a_unit(tmp_path, text, seconds):
    assert endpoint(tmp_path, in_tool(f"hold: {text}")).hold == seconds


def test_a_variable_is_expanded_once_and_only_where_no_agent_reads_it(tmp_path, monkeypatch):
    monkeypatch.setenv("id", "hunter2${HOME}\n")
    tool = in_tool("description: Uses ${id}\nresource: ${id}", "GET /${id}")

    config = loaded(tmp_path, tool + "    headers:\n      X-Key: a ${id}\ndatabase_url: postgresql://me:${id}@db/remit")

    assert config.upstreams["crm"].server.secret_headers == (("X-Key", "a hunter2${HOME}"),)
    assert config.settings.database_url == "postgresql://me:hunter2${HOME}@db/remit"
    assert config.upstreams["crm"].endpoints["crm_get"].description == "Uses ${id}"
    assert "hunter2" not in repr(config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, encoding, newline):
    def saved(text):
        return in_tool(text).replace("\n", newline).encode(encoding)

    assert endpoint(tmp_path, saved("description: Café")).description == "Café"
    assert problems(tmp_path, saved("efect: read"))[0].line == 7


def test_a_merge_yields_to_own_keys_and_to_earlier_merges(tmp_path):
    tools = """tools:
  a: &a {route: POST /a, effect: write}
  b: &b {route: POST /b, effect: read, permission: crm:edit}
  get: {route: POST /c, <<: [*a, *b]}"""

    tool = endpoint(tmp_path, in_upstream(tools)).tool

    assert (tool.routes, tool.effect, tool.permission) == (("POST /c",), "write", "crm:edit")


def test_included_files_are_found_beside_the_main_one_and_read_once(tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "a.yaml").write_text(in_upstream(name="billing"))

    config = loaded(tmp_path, "include: [more/*.yaml, more/a.yaml, '*.yaml', none/*.yaml]\n" + in_upstream())

    assert set(config.upstreams) == {"crm", "billing"}


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [(in_upstream(), 2, "already given in"), ("\nstate_dir: a", 2, "unknown key"), ("include: a", 1, "unknown key")],
)
def test_an_included_file_holds_only_new_upstreams_and_answers_for_its_own_mistakes(tmp_path, content, line, message):
    (tmp_path / "more.yaml").write_text(content)

    (problem,) = problems(tmp_path, "include: more.yaml\n" + in_upstream())

    assert (problem.file.name, problem.line) == ("more.yaml", line)
    assert message in problem.message


def test_an_upstream_must_name_its_organization_once_there_are_two(tmp_path):
    with pytest.raises(InvalidFile, match=r"remit.yaml:2: .*add 'organization:'"):
        Catalogue(loaded(tmp_path, in_tool()).upstreams, ["a", "b"])

    catalogue = Catalogue(loaded(tmp_path, in_tool() + "    organization: b").upstreams, ["a", "b"])

    assert (catalogue.upstream("a", "crm"), catalogue.tools("a")) == (None, {})
    assert list(catalogue.tools("b")) == ["crm_get"]


def test_the_starter_file_passes_and_gives_the_defaults(tmp_path):
    settings = loaded(tmp_path, STARTER.read_text()).settings

    assert settings.listen.agents == Address("127.0.0.1", 8080)
    assert (settings.database_url, settings.state_dir) == (None, tmp_path.resolve() / ".remit")


def test_the_starter_files_example_passes_once_uncommented(tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://db/remit")
    monkeypatch.setenv("CRM_TOKEN", "hunter2")
    _, example = STARTER.read_text().split("\n\n", 1)

    config = loaded(tmp_path, re.sub(r"(?m)^# ", "", example))

    assert config.settings.listen == loaded(tmp_path, "").settings.listen
    assert [each.tool.effect for each in config.upstreams["crm"].endpoints.values()] == [
        "read",
        "write",
        "irreversible",
    ]
