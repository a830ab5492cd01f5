"""An error gives the file, the line and the mend, and never a secret."""

import re

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile
from gateway.catalogue.yaml_file import MAX_PROBLEMS
from tests.catalogue.files import in_tool, in_upstream, loaded, problems

MISTAKES = [
    (in_tool("efect: read"), 7, "get.efect: unknown key; did you mean effect?"),
    ("colour: red", 1, "unknown key; use upstreams, listen"),
    (in_tool("route: GET /b"), 7, "route: already given on line 6; keep one"),
    (in_tool("effect:"), 7, "effect: has no value; give it one"),
    (in_tool("permission: ~"), 7, "permission: has no value"),
    (in_tool("resource: ''"), 7, "resource: has no value"),
    (in_tool("resource: {args.charge}"), 7, 'goes in "quotes"'),
    (in_tool("resource: '{charge}'"), 7, "write {args.charge}"),
    (in_tool("effect: off"), 7, "'read', 'write' or 'irreversible'"),
    (in_tool("permission: no"), 7, "expected none, or a name such as crm:write"),
    (in_tool("permission: crm:*"), 7, "expected none, or a name such as crm:write"),
    (in_tool("hold: soon"), 7, "such as 30s"),
    (in_tool("approval_wait: 2d"), 7, "less than or equal to 86400"),
    (in_tool("ambient: true", "POST /a"), 5, "remove 'ambient'"),
    (in_tool(route="/contacts"), 6, "as in 'GET /contacts/{id}'"),
    (in_tool(route="GET /contacts/:id"), 6, "write {name}"),
    (in_tool(route="\n          - GET /a\n          - FETCH /b"), 8, "use one of GET"),
    (
        in_tool() + "      other:\n        route: GET /Contacts/{key}",
        9,
        "same requests as 'GET /contacts/{id}'; remove",
    ),
    (in_tool() + "    refuse: GET /contacts/{key}", 6, "same requests as 'GET /contacts/{key}'; remove"),
    (in_upstream("tools:\n  get: {effect: read}"), 5, "route: is missing; add it"),
    (in_upstream(f"tools:\n  {'a' * 61}:\n    route: GET /a"), 5, "over 64 characters; shorten it"),
    (in_upstream("headers:\n  A: Bearer ${UNSET_IN_TESTS}"), 5, "UNSET_IN_TESTS is unset or empty; export it"),
    (in_upstream("headers:\n  A: Bearer ${CRM_TOKEN"), 5, "a variable is written ${NAME}"),
    (in_upstream("pass_headers: [Authorization]"), 4, "remove it from the list"),
    (in_upstream("pass_headers: [Remit-Agent]"), 4, "remove it from the list"),
    (in_upstream(name="my_crm"), 2, "lower-case letters, digits and -"),
    *(
        (in_upstream(name=name), 2, "choose another")
        for name in ("mcp", "remit", "trail", "people", "workloads", "approvals")
    ),
    ("upstreams:\n  crm:\n    url: crm.example.com", 3, "expected a URL such as"),
    (in_upstream("mcp: https://crm.example.com/mcp"), 2, "give one of url (an HTTP API), mcp"),
    (in_upstream("shared: true"), 4, "is only for an upstream with mcp or command; remove it"),
    (in_tool("prompt: greeting"), 7, "prompt: is only for an upstream with mcp or command"),
    ("listen:\n  agents: 8080", 2, "expected host:port"),
    ("listen:\n\tagents: a:1", 2, "indent with spaces"),
    ("public_url:\n  admin: https://${HOME}", 2, "not expanded here; write the URL out"),
    ("state_dir: ${HOME}/remit", 1, "write it out"),
    ("state_dir: ~no-such-user/remit", 1, "write the path out"),
    ('include: "a\\0/*"', 1, "write it out"),
    ("include: [absent.yaml]", 1, "there is no file absent.yaml"),
    ("state_dir: a\n---\nstate_dir: b", 2, "remove the '---'"),
    ("state_dir: !!python/name:os.getcwd a", 1, "tags (!name) are not read"),
    ("state_dir:\N{NO-BREAK SPACE}a\ninclude: b", 2, "no-break space after the colon on line 1"),
    (in_upstream("headers:\n  A: Bearer\N{NO-BREAK SPACE}a"), 5, "a no-break space"),
    ("- a", 1, "expected keys and values"),
    (b"state_dir: a\n# caf\xe9\n", 2, "save it as UTF-8"),
]


@pytest.mark.parametrize(("content", "line", "mend"), MISTAKES, ids=[mend for *_, mend in MISTAKES])
def test_a_mistake_is_reported_with_its_file_line_and_mend(tmp_path, content, line, mend):
    (problem,) = problems(tmp_path, content)

    assert str(problem).startswith(f"{tmp_path / 'remit.yaml'}:{line}: ")
    assert mend in problem.message


def test_several_mistakes_are_reported_at_once_in_order(tmp_path):
    assert [each.line for each in problems(tmp_path, in_tool("hold: x\nefect: read\nambient: maybe"))] == [7, 8, 9]


def test_a_missing_file_says_how_to_get_one(tmp_path):
    with pytest.raises(InvalidFile, match="remit init"):
        load(tmp_path / "remit.yaml")


@pytest.mark.parametrize(
    "content",
    [
        *(
            in_upstream(f"headers:\n  Authorization: {value}")
            for value in (
                '"hunter2',
                "a: hunter2",
                "[hunter2]",
                "{hunter2}",
                "*hunter2",
                "!hunter2",
                "@hunter2",
                '"a\\nhunter2"',
                "${TOKEN:-hunter2}",
                "${TWO_LINES}",
            )
        ),
        in_upstream("headers:\n  Authorization Bearer hunter2"),
        in_upstream("headers: {X-Api-Key:hunter2}"),
        in_upstream("headers:\n  Authorization=hunter2: a"),
        in_upstream("token: hunter2"),
        "upstreams:\n  crm:\n    url: https://me:hunter2@example.com",
        "upstreams:\n  crm:\n    url: https://me:hunter2",
        "upstreams:\n  crm:\n    url: https://example.com/?key=hunter2",
        "database_url: mysql://me:hunter2@example.com",
    ],
)
def test_an_error_never_quotes_a_secret(tmp_path, monkeypatch, content):
    monkeypatch.setenv("TWO_LINES", "hunter2\nhunter2")

    assert "hunter2" not in repr([each.message for each in problems(tmp_path, content)])


def test_an_alias_bomb_is_refused_before_it_is_expanded(tmp_path):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(30))

    assert "once aliases are expanded" in problems(tmp_path, f"a0: &a0 x\n{levels}")[0].message


@pytest.mark.parametrize("opening", ["[", "{a: ", "- "])
def test_endless_nesting_is_refused(tmp_path, opening):
    assert re.search("nested more than|nesting depth", problems(tmp_path, opening * 200_000)[0].message)


def test_an_alias_cannot_contain_itself(tmp_path):
    assert "no such &anchor" in problems(tmp_path, "include: &a [*a]")[0].message


def test_a_mistake_that_aliases_repeat_does_not_flood_the_report(tmp_path):
    copies = "".join(f"  u{n}: *wrong\n" for n in range(1000))

    assert len(problems(tmp_path, f"upstreams:\n  u: &wrong {{a: b}}\n{copies}")) == MAX_PROBLEMS


def test_any_value_under_any_key_loads_or_is_reported(tmp_path):
    keys = {
        str: "listen public_url database_url state_dir trusted_proxies include upstreams <<",
        in_upstream: "organization headers credential_header refuse refuse_params max_body timeout tools",
        in_tool: "description effect permission ambient resource record hold approval_wait",
    }
    values = [
        "[]",
        "{}",
        "[[a]]",
        "{a: {b: c}}",
        "[{a: b}]",
        "-1",
        "inf",
        "nan",
        "1e999",
        "9" * 400,
        '"\\0"',
        "é",
        "'**'",
    ]
    for within, names in keys.items():
        for text in (within(f"{name}: {value}") for name in names.split() for value in values):
            try:
                loaded(tmp_path, text)
            except InvalidFile as invalid:
                assert all(problem.line for problem in invalid.problems), text
