"""A rule is given only the fields that its text is found to read. That must never change its answer."""

import random
from collections import Counter

import pytest

from gateway.core.http.fields import Fields, pick
from gateway.core.rules.check import as_args
from gateway.core.rules.conditions import RuleError, condition
from gateway.core.rules.kinds import Kind
from tests.core.cases import FACTS

NAMES = ("a", "b", "args", "size", "x-y")
# Text that a careless reader would take for the start or the end of a string, a comment or a field.
DECOYS = ['"args.a"', "'\"'", '"\\""', 'r"\\"', "R'\\'", '"""a"b"""', "'''\\''''", '"//"', '"\\\\"', 'r"""\\"""', "''"]


def field(dice):
    steps = []
    for name in dice.choices(NAMES, k=dice.choice([1, 1, 2])):
        gap = dice.choice(["", "", " ", "\n", " // args.b '\n"])
        spellings = [f'["{name}"]', f"[{gap}'{name}']", *[f".{gap}{name}"] * 4 * name.isidentifier()]
        steps.append(gap + dice.choice(spellings))
    return f"args{''.join(steps)}"


def expression(dice, depth=2):
    if depth and dice.random() < 0.7:
        left, right, third = (expression(dice, depth - 1) for _ in range(3))
        return dice.choice([f"{left} && {right}", f"{left}||{right}", f"!({left})", f"({left} ? {right} : {third})"])
    one, other, name, decoy = field(dice), field(dice), dice.choice(NAMES), dice.choice(DECOYS)
    usual = [f"{one} > 1", f"{one} == {other}", f"has({one})", f'"{name}" in args', f'"{name}" in {one}']
    usual += [f"{one}.size() > 1", f"{decoy} != string({one})", f"[1, 2].exists(n, n == {one})", f"({one}).a == 2"]
    usual += [f"{one}.all(key, key != {decoy})", f'{one}["" + "a"] == 1', f"{decoy} != {dice.choice(DECOYS)}"]
    sly = ["size(args) > 2", "(args).a == 1", 'args["" + "a"] == 1', '"x" + "-y" in args', "args.exists(k, k == 'a')"]
    sly += [".args.a == 1", "[args][0].a == 1", 'args["\\x61"] == 1', "args.`x-y` == 1", "'''a''' in args"]
    return dice.choice(sly if dice.random() < 0.05 else usual)


def answer(rule, args):
    try:
        return rule.holds(args, FACTS)
    except RuleError:
        return "error"


def test_a_rule_answers_the_same_on_the_fields_found_as_on_all_arguments():
    dice, seen = random.Random(1), Counter()
    for text in (expression(dice) for _ in range(1200)):
        try:
            rule = condition(text)
        except ValueError:
            seen["refused"] += 1
            continue
        paths = rule.reads.fields
        holders = {path[0] for path in paths if len(path) > 1}  # the gate always supplies these, as objects
        for _ in range(4):
            args = {name: dice.choice([1, 2, "ab"]) for name in NAMES if dice.random() < 0.85}
            args |= {name: {inner: dice.choice([1, 2]) for inner in dice.sample(NAMES, 4)} for name in sorted(holders)}
            found = as_args(paths, pick(paths, [Fields(list(args.items()))], paths))
            whole = answer(rule, args)
            assert answer(rule, found) == whole, (text, args)
            seen[whole] += 1

    assert min(seen[each] for each in (True, False, "error", "refused")) > 100


@pytest.mark.parametrize(
    ("text", "path", "kind"),
    [
        ("args.a != -1", "a", Kind.NUMBER),
        ("true == args.a.b", "a.b", Kind.BOOLEAN),
        ("agent.key != args.a", "a", Kind.TEXT),
        ("args.a in ['x', 'y']", "a", Kind.TEXT),
        ("args.a in agent.delegation", "a", Kind.TEXT),
        ("7 in args.a", "a.*", Kind.NUMBER),
        ("int(args.a[0].b) > 1", "a.*.b", Kind.DECIMAL),
        ("args.a.exists(x, x.b.all(y, y == 'z'))", "a.*.b.*", Kind.TEXT),
    ],
)
def test_a_comparison_says_what_type_a_field_must_have(text, path, kind):
    assert condition(text).demands.kinds[-1] == (tuple(path.split(".")), kind)
