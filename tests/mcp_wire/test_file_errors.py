"""Mistakes in the keys for MCP, each with its line."""

from textwrap import indent

import pytest

from tests.catalogue.files import in_tool, in_upstream, problems


def in_server(text="", place="mcp: https://files.example.com/mcp"):
    """`text` begins on line 4."""
    return f"upstreams:\n  files:\n    {place}\n{indent(text, '    ')}\n"


def in_program(text):
    return in_server(text, "command: [serve]")


def in_entry(text):
    """`text` begins on line 6."""
    return in_server(f"tools:\n  read:\n{indent(text, '    ')}")


MISTAKES = [
    (in_server(place="shared: true"), 2, "give one of url"),
    (in_server("command: [serve]"), 2, "give one of url"),
    (in_server(place="mcp: files.example.com"), 3, "expected a URL"),
    (in_server(place="command: serve --stdio"), 3, "list"),
    (in_server(place='command:\n      - serve\n      - "a\\0"'), 5, "NUL"),
    (in_server("env: {A: b}"), 4, "only for an upstream with command"),
    (in_server("max_processes: 2"), 4, "only for an upstream with command"),
    (in_server("pass_headers: [X-Region]"), 4, "only for an upstream with url;"),
    (in_server("idle_timeout: 0"), 4, "greater than or equal to 1"),
    (in_program("headers: {A: b}"), 4, "only for an upstream with url or mcp"),
    (in_program("max_processes: 0"), 4, "greater than or equal to 1"),
    (in_program("env:\n  A: b\n  A=B: c"), 6, "an environment variable's name"),
    (in_program("env:\n  A: ${UNSET_IN_TESTS}"), 5, "UNSET_IN_TESTS is unset"),
    (in_upstream("shared: true"), 4, "only for an upstream with mcp or command"),
    (in_entry("effect: read\nroute: GET /a"), 7, "only for an upstream with url;"),
    (in_entry("body_format: json"), 6, "only for an upstream with url;"),
    (in_entry("name: a\nprompt: b"), 5, "keep one"),
    (in_entry("prompt: a\neffect: write"), 5, "remove 'effect'"),
    (in_entry("uri: docs/a"), 6, "expected a URI"),
    (in_entry("uri:\n  - file:///a\n  - file:///a/../b"), 8, "dot segment"),
    (in_entry("uri: 'file:///{+path}'"), 6, "{name*}"),
    (in_entry("uri: 'file:///{path*}'\nresource: '{other}'"), 7, "write {args.other}"),
    (in_entry("input_schema: {type: string}"), 6, "write 'type: object'"),
    (in_server("tools:\n  a: {}\n  b: {name: a}"), 6, "another tool already stands for a"),
    (in_server("tools:\n  a: {uri: 'x://{a}'}\n  b: {uri: 'x://{b}'}"), 6, "another tool already stands for x://{b}"),
    (in_tool("prompt: a"), 7, "only for an upstream with mcp or command"),
    (in_tool("body_format: xml"), 7, "'json' or 'form'"),
    (in_tool("header_arguments:\n  - If-Match\n  - X-Region"), 9, "X-Region is not passed"),
    (in_tool("header_arguments: Authorization"), 7, "Authorization is not passed"),
]


@pytest.mark.parametrize(("content", "line", "mend"), MISTAKES, ids=[mend for *_, mend in MISTAKES])
def test_a_mistake_is_reported_with_its_line_and_mend(tmp_path, content, line, mend):
    (problem,) = problems(tmp_path, content)

    assert problem.line == line
    assert mend in problem.message
