"""What an operation becomes: its key, route, effect, group and notes, and what its upstream lets through."""

import re

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from gateway.importers.drafts import CannotImport
from tests.support.descriptions import description, imported, parameter, posting, saved


def gets(**ids):
    return {f"/{path}": {"get": {"operationId": name}} for path, name in ids.items()}


def keys_by_route(made):
    return {tool["route"]: key for key, tool in made.tools.items()}


def test_keys_are_unique_and_short_and_stay_when_operations_are_added(tmp_path):
    paths = gets(a="getUser", b="repos/get", c="x" * 100, d="x" * 101, e="twice", f="twice", g="é", h="_lead")
    paths |= {"/pets/{id}": {"get": {}}, "/a_b": {"get": {}}}
    more = gets(i="get_user", j="twice", k="x" * 102, m="getUser!") | {"/a/b": {"get": {}}, "/pets/by/id": {"get": {}}}

    before = keys_by_route(imported(tmp_path, description(paths)))
    after = keys_by_route(imported(tmp_path, description(more | paths)))

    assert (len(before), len(after)) == (10, 16)
    assert before.items() <= after.items()
    assert [before[f"GET /{path}"] for path in ("a", "b", "pets/{id}")] == ["getUser", "repos_get", "get_pets_by_id"]
    assert max(len(f"api_{key}") for key in after.values()) == 64


@pytest.mark.parametrize(
    ("method", "path", "effect", "note"),
    [
        ("get", "/pets", "read", ""),
        ("put", "/pets", "irreversible", ""),
        ("get", "/runners/registration-token", "irreversible", "mint a token"),
        ("get", "/auth.revoke", "irreversible", "change something"),
        ("get", "/jobs/{id}/stop", "irreversible", "change something"),
        ("get", "/orders/{id}/approve", "irreversible", "change something"),
        ("get", "/secrets", "read", "may hold secrets"),
        ("get", "/api/graphql", "irreversible", "GraphQL"),
        ("get", "/raw/{filepath}", "read", "write {filepath*}"),
        ("get", "/search?kind=pet", "irreversible", "cannot tell calls apart by a query"),
        ("get", "/files/{name}{suffix}", "read", "joined into one"),
    ],
)
def test_effects_are_safe_and_what_is_doubtful_has_a_note(tmp_path, method, path, effect, note):
    made = imported(tmp_path, description({path: {method: {"operationId": "it"}}}))

    assert made.tools["it"]["effect"] == effect
    assert note in made.notes("it") and bool(note) == bool(made.notes("it"))


@pytest.mark.parametrize(
    ("path", "operation", "effect"),
    [
        ("/files/{id}/removal", {}, "irreversible"),
        ("/files/{id}", {"operationId": "files_delete"}, "irreversible"),
        ("/files/{id}", {"operationId": "getFile", "description": "Deletes the file for good."}, "irreversible"),
        ("/pulls/{id}/merge", {"summary": "Merge a pull request"}, "irreversible"),
        ("/pulls/{id}/merge", {"summary": "Check if it has been merged"}, "read"),
        ("/runs/{id}", {"operationId": "actions_get_run"}, "read"),
        ("/invites/{code}", {"operationId": "invite_resolve"}, "read"),
        ("/stopwatches", {"description": "Settings of those that were stopped"}, "read"),
    ],
)
def test_a_get_is_judged_by_its_path_id_and_prose(tmp_path, path, operation, effect):
    made = imported(tmp_path, description({path: {"get": operation}}))

    [(key, tool)] = made.tools.items()
    assert (tool["effect"], "change something" in made.notes(key)) == (effect, effect != "read")


def test_actions_that_only_a_query_tells_apart_are_no_read(tmp_path):
    paths = {"/": {"get": {"operationId": "it"}}, "/#Action=Describe": {"get": {}}, "/#Action=Other": {"get": {}}}

    made = imported(tmp_path, description(paths))

    assert [tool["effect"] for tool in made.tools.values()] == ["irreversible"]
    assert "may choose another action" in made.notes("it")


def test_every_operation_is_a_tool_or_a_warning(tmp_path):
    paths = gets(**{"a/{id}": "first", "a/{name}/": "delete_it", "b//c": "empty", "d/../e": "dots", "f/:id": "colon"})
    paths |= {"/t": {"trace": {}}, "/r": {"$ref": "#/nowhere"}, "/s": "text", "/g h/{+key}": {"get": {}}}

    made = imported(tmp_path, description(paths, "3.1.0", webhooks={"ping": {}}))

    assert list(keys_by_route(made)) == ["GET /a/{id}", "GET /g%20h/{key*}"]
    assert made.tools["first"]["effect"] == "irreversible"
    for told in ("delete_it", "empty", "dots", "colon", "TRACE /t", "under /r", "out /s", "webhooks"):
        assert told in made.warnings and told in made.text


def test_headers_that_act_as_another_or_carry_a_credential_are_withheld(tmp_path):
    withheld = "Sudo Stripe-Account X-On-Behalf-Of Impersonate-User X-Auth-Token X-Pass X-OTP X-Forwarded-For X-* Host"
    withheld = [*withheld.split(), "X-HTTP-Method-Override", "Cookie", "Authorization"]
    parameters = [parameter(name, "header") for name in ("X-Api-Version", "Idempotency-Key", *withheld)]
    keys = [("Sudo", "header"), ("X-Pass", "header"), ("key", "query")]
    schemes = {name: {"type": "apiKey", "name": name, "in": place} for name, place in keys}
    paths = {"/a": {"get": {"operationId": "it", "parameters": [*parameters, parameter("token")]}}}

    made = imported(tmp_path, description(paths, components={"securitySchemes": schemes}))

    settings = [made.upstream[key] for key in ("pass_headers", "credential_header", "refuse_params")]
    assert settings == [["X-Api-Version"], "X-Pass", ["key"]]
    assert made.tools["it"]["header_arguments"] == ["X-Api-Version", "Idempotency-Key"]
    assert [name for name in (*withheld, "token") if f'"{name}"' not in made.notes("it")] == []
    assert "    # headers:\n    #   X-Pass: ${API_X_PASS}\n" in made.text and "headers" not in made.upstream


@pytest.mark.parametrize("harmless", [[], ["X-Acme-Api-Version", "X_Request_Id"]])
def test_a_header_that_is_not_plainly_harmless_is_commented_out(tmp_path, harmless):
    doubtful = ["Content_Encoding", "Stripe-Context", "X-AnchorMailbox", "X-Merchant-Id", "X-Spend-Limit", "X-Userinfo"]
    barred = ["X_Forwarded_For", "X_HTTP_Method_Override", "X_Api_Key", "Remit_Agent"]
    parameters = [parameter(name, "header") for name in harmless + doubtful + barred]

    made = imported(tmp_path, description({"/a": {"get": {"operationId": "it", "parameters": parameters}}}))

    assert made.upstream.get("pass_headers", []) == made.tools["it"].get("header_arguments", []) == harmless
    assert list(made.tools["it"]["input_schema"]["properties"]) == harmless
    assert all(f'"{name}" is not passed' in made.notes("it") for name in doubtful + barred)
    assert "# Review: A header may choose" in made.text and "    # pass_headers:\n" in made.text
    assert re.findall(r"#   - (.*)", made.text) == harmless + doubtful


def test_a_field_that_acts_as_another_user_is_refused(tmp_path):
    query = [parameter(name) for name in ("impersonate", "act_as[id]", "sudoku", "user")]
    paths = {
        "/a": posting({"properties": {"onBehalfOf": {}}}, *query),
        "/b": posting({"properties": {"run_as": {}}}, name="upload", media_type="multipart/form-data"),
    }

    made = imported(tmp_path, description(paths))

    assert made.upstream["refuse_params"] == ["act_as", "impersonate", "onBehalfOf", "run_as"]
    assert '"impersonate" may act as another user' in made.notes("add")


def test_large_tags_are_split_and_no_tool_is_without_a_group(tmp_path):
    paths = {f"/p{n}": {"get": {"tags": ["Big One"]}} for n in range(70)}
    paths |= {"/w": {"put": {"tags": ["Big One", "big one read 1"]}}, "/v2/pets": {"get": {}}}

    groups = imported(tmp_path, description(paths)).upstream["groups"]

    sizes = {"big-one-read-1": 64, "big-one-read-2": 6, "big-one-write": 1, "pets": 1}
    assert {name: len(groups.pop(name)) for name in sizes} == sizes
    assert list(groups.values()) == [["put_w"]]


def test_hostile_text_stays_text(tmp_path):
    text = "x\n        effect: read\n# ${HOME} \x1b[2J \u202e &a *a"
    operation = {"operationId": text, "summary": text, "tags": [text], "parameters": [parameter(text, "header")]}
    paths = {"/a": {"post": operation}, text: {"get": {}}, "/b\ud800": {"get": {"summary": "\ud800"}}}

    made = imported(tmp_path, description(paths))

    tool = next(iter(made.tools.values()))
    assert (tool["effect"], tool["description"]) == ("irreversible", text)
    assert (made.text + made.warnings).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("server", "given", "expected"),
    [
        ("https://{region}.example.com/v2", None, "https://eu.example.com/v2"),
        ("/v2", "http://localhost:1", "http://localhost:1/v2"),
        ("/v2", "http://localhost:1/", "http://localhost:1/"),
        ("/v2", None, None),
        ("https://example.com/${HOME}", None, None),
        ("/${HOME}", "http://localhost:1", None),
        ("https://user:password@example.com", None, None),
    ],
)
def test_the_url_is_the_given_one_or_a_harmless_one_of_the_description(tmp_path, server, given, expected):
    content = description(gets(a="a"), servers=[{"url": server, "variables": {"region": {"default": "eu"}}}])

    if expected:
        assert imported(tmp_path, content, url=given).upstream["url"] == expected
    else:
        with pytest.raises(CannotImport, match="--url"):
            imported(tmp_path, content, url=given)


def test_the_command_prints_what_check_accepts_and_fails_in_a_sentence(tmp_path):
    def run(*words):
        return CliRunner().invoke(app, list(map(str, words)))

    file = saved(tmp_path, description(gets(a="a"), "2.0", host="example.com"))
    printed = run("import", "openapi", file, "--name", "api")
    catalogue = saved(tmp_path, printed.stdout, "remit.yaml")

    assert "api: 1 tool." in printed.stderr
    assert run("check", "--config", catalogue).exit_code == 0
    assert run("import", "openapi", file, "--name", "api", "--update", catalogue).stdout == printed.stdout
    for wrong, told in (
        (catalogue, "does not say"),
        (tmp_path, "cannot be read"),
        (saved(tmp_path, "{"), "api.json:1"),
    ):
        failed = run("import", "openapi", wrong, "--name", "api")
        assert (failed.exit_code, failed.stdout) == (1, "") and told in failed.stderr
