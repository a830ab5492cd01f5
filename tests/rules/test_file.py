"""What `remit check` says of rules, bindings and limits."""

import pytest

from tests.catalogue.files import in_tool, problems
from tests.cli.conftest import CommandLine


def second_rule(when, then="deny"):
    """`when` is on line 9."""
    return f"rules:\n- {{when: 'true', then: deny}}\n- when: '{when}'\n  then: {then}"


MISTAKES = [
    (second_rule("args.amount >"), 9, "not a valid CEL expression"),
    (second_rule("amount > 5"), 9, "a rule can read args.NAME"),
    (second_rule("agent.key > 5"), 9, "no matching overload"),
    (second_rule("agent.key"), 9, "it must be true or false"),
    (second_rule("size(args) > 1"), 9, "name each argument"),
    (second_rule("args[agent.key] == 1"), 9, "name each argument"),
    (second_rule("(" * 500 + "true" + ")" * 500), 9, "not a valid CEL expression"),
    (second_rule("true || " * 600 + "true"), 9, "split it"),
    (second_rule('args.id in ["root", 0]'), 9, "compare string(args.id) with text"),
    (second_rule("true", "allow"), 10, "'deny', 'step_up', 'halt' or 'revoke'"),
    ("rules:\n- when: 'true'", 8, "then: is missing"),
    ("bind:\n  actor: agent.name", 8, "expected one of agent.key"),
    ("limit: 0/minute", 7, "such as 30/minute"),
    ("limit:\n- 5/second\n- 5/week", 9, "such as 30/minute"),
    (f"body_argument: order\n{second_rule('has(args.order.amount)')}", 5, "stands for the whole body"),
    ("header_arguments: Accept\nbind: {Accept: agent.key}", 5, "a rule cannot read"),
]


@pytest.mark.parametrize(("text", "line", "mend"), MISTAKES, ids=[mend for *_, mend in MISTAKES])
def test_a_mistake_is_reported_with_its_line_and_mend(tmp_path, text, line, mend):
    (problem,) = problems(tmp_path, in_tool(text))

    assert problem.line == line
    assert mend.lower() in problem.message.lower()


async def test_check_compiles_every_rule(tmp_path):
    (file := tmp_path / "remit.yaml").write_text(in_tool(second_rule("amount > 5")))

    assert f"{file}:9: " in (await CommandLine()(f"check --config {file}", status=1)).output
