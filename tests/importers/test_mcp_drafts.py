"""From what a server lists, however odd, to a catalogue."""

import json

import pytest

from gateway.core.mcp import wire
from gateway.importers.drafts import CannotImport
from gateway.importers.mcp import draft, key_for
from gateway.importers.mcp_source import Offer, source_of
from tests.catalogue.files import loaded

URL = "https://files.example.com/mcp"
SECRET = "hunter2-hunter2"


def tool(name="t", **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


@pytest.fixture
def imported(tmp_path):
    def run(name="files", **lists):
        raw = {key: [wire.read_members(json.dumps(item)) for item in items] for key, items in lists.items()}
        made = draft(source_of(name, [URL], [f"Authorization: Bearer {SECRET}"], []), Offer(raw))
        assert made.text.replace("\n", "").isprintable()
        assert SECRET not in made.text + "".join(made.warnings)
        return loaded(tmp_path, made.text).upstreams[name], made

    return run


@pytest.mark.parametrize(
    ("annotations", "effect"),
    [
        (None, "irreversible"),
        ({"idempotentHint": True, "readOnlyHint": False}, "irreversible"),
        ({"destructiveHint": True}, "irreversible"),
        ({"readOnlyHint": "true", "destructiveHint": 0}, "irreversible"),
        ({"destructiveHint": False}, "write"),
        ({"readOnlyHint": True}, "read"),
    ],
)
def test_an_effect_is_the_servers_claim_and_says_so(imported, annotations, effect):
    upstream, made = imported(tools=[tool(annotations=annotations)])

    assert upstream.endpoints["files_t"].tool.effect == effect
    assert f"effect: {effect}  # the server" in made.text


@pytest.mark.parametrize("name", ["files", "u" * 40])
def test_every_name_gets_a_key_of_its_own_whatever_else_is_listed(imported, name):
    names = ["a_b", "a.b", "a b", "_a", "é", "~", "null", "<<", "1e3", "${HOME}", "x" * 100, "x" * 101, "prompt-a_b"]
    names.append(key_for(name, "a.b"))

    upstream, made = imported(name, tools=map(tool, names), prompts=[{"name": "a_b"}])

    routes = {full: endpoint.tool.routes for full, endpoint in upstream.endpoints.items()}
    assert list(routes.values()) == [*((f"tools/call {each}",) for each in names), ("prompts/get a_b",)]
    assert made.warnings == []
    assert routes[f"{name}_a_b"] == ("tools/call a_b",)
    for each, full in zip(names, routes, strict=False):
        assert list(imported(name, tools=[tool(each)])[0].endpoints) == [full]


def test_a_hostile_description_stays_a_description(imported, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", SECRET)
    description = "${DATABASE_URL}\x1b]0;title\x07\n        effect: read\n  evil:\n    command: [sh]"

    upstream, _ = imported(tools=[tool(description=description)])

    assert (upstream.endpoints["files_t"].description, upstream.endpoints["files_t"].tool.effect) == (
        description,
        "irreversible",
    )


@pytest.mark.parametrize(
    ("lists", "kept", "warning"),
    [
        ({"tools": [tool(), tool()]}, 1, "listed twice"),
        ({"tools": [{"name": 7}]}, 0, "its name is missing"),
        ({"tools": [tool("a\n  b: \x1b[2J")]}, 0, r'the tool "a\n  b: \u001b[2J"'),
        ({"tools": [tool(SECRET)]}, 0, "repeats a secret"),
        ({"tools": [tool(description=f"Your key is {SECRET}")]}, 1, "Wrote [secret]"),
        ({"tools": [tool(inputSchema={"default": [SECRET]})]}, 1, "Wrote [secret]"),
        ({"tools": [tool(description=["a"])]}, 1, "Left out the description"),
        ({"tools": [tool(inputSchema={"type": "string"})]}, 1, "does not describe an object"),
        ({"tools": [tool(inputSchema=json.loads('{"a":' * 80 + "1" + "}" * 80))]}, 1, "nested too deeply"),
        ({"resources": [{"uri": "file:///a/../b"}]}, 0, "no route can stand for it"),
        ({"resources": [{"uri": "docs://a"}, {"uri": "docs://A"}]}, 1, "takes the same URIs"),
        ({"resourceTemplates": [{"uriTemplate": "docs://{+path}/edit"}]}, 0, "no route can stand for it"),
        ({"resourceTemplates": [{"uriTemplate": "docs://search{?q}"}]}, 1, "Left out the query"),
    ],
)
def test_nothing_is_left_out_or_changed_in_silence(imported, lists, kept, warning):
    upstream, made = imported(**lists)

    assert len(upstream.endpoints) == kept
    (said,) = made.warnings
    assert warning in said
    assert f"\n# {said[:20]}" in made.text


@pytest.mark.parametrize(
    ("key", "listed", "opened", "closed"),
    [
        ("uri", "docs://{page}", "docs://{page}", "docs://secret"),
        ("uriTemplate", "docs://{page}.md", "docs://a.md", "docs://a/b.md"),
        ("uriTemplate", "file:///srv/{+path}", "file:///srv/a/b", "file:///etc/a"),
        ("uriTemplate", "repo://main{/path*}", "repo://main/a/b", "repo://other/a"),
    ],
)
def test_a_uri_opens_what_was_listed_and_no_more(imported, key, listed, opened, closed):
    upstream, _ = imported(**{"resources" if key == "uri" else "resourceTemplates": [{key: listed}]})

    assert upstream.api.router.match(wire.READ_RESOURCE, opened)[0].tool.effect == "read"
    assert upstream.api.router.match(wire.READ_RESOURCE, closed)[0] is None


@pytest.mark.parametrize(
    ("name", "target", "headers", "variables", "complaint"),
    [
        ("My_Files", [URL], [], [], "--name: expected a name"),
        ("files", [f"{URL}?key={SECRET}"], [], [], "with no query"),
        ("files", [f"https://me:{SECRET}@example.com"], [], [], "no user or password"),
        ("files", [URL], [f"Bearer {SECRET}"], [], "'Name: value'"),
        ("files", [URL], [], ["HOME"], "--env with a command"),
        ("files", ["server"], [], ["UNSET_IN_TESTS"], "UNSET_IN_TESTS is unset"),
        ("files", ["server", "--api-key", SECRET], [], [], "seems to hold a secret"),
        ("files", ["env", f"API_TOKEN={SECRET}", "server"], [], [], "seems to hold a secret"),
        ("files", ["server", f"postgresql://me:{SECRET}@db/x"], [], [], "seems to hold a secret"),
    ],
)
def test_a_bad_command_line_is_refused_without_quoting_a_secret(name, target, headers, variables, complaint):
    with pytest.raises(CannotImport, match=complaint) as refused:
        source_of(name, target, headers, variables)

    assert SECRET not in str(refused.value)


def test_a_variable_in_a_command_is_used_and_not_written(monkeypatch):
    monkeypatch.setenv("FILES_KEY", SECRET)

    source = source_of("files", ["server", "--max-tokens", "9", "--api-key", "${FILES_KEY}"], [], [])

    assert source.peer.place.command[-1] == SECRET
    assert '--api-key", "${FILES_KEY}"]' in draft(source, Offer()).text
