"""However a rule is worded, a field of another type than it expects is an error, and an honest one is judged."""

import pytest

from gateway.core.http.fields import Fields, pick, read_form
from gateway.core.reasons import Reason, Refusal
from gateway.core.rules.check import MAX_ITEMS, as_args
from gateway.core.rules.conditions import RuleError, condition
from tests.core.cases import FACTS

# The rule, and values of `a`: one for which it holds, one for which it does not, and one that is an error.
WORDINGS = [
    ("double(has(args.a) ? args.a : 0) > 500.0", "900", 5, "NaN"),
    ("double(string(args.a)) > 500.0", 900.5, "5", "NaN"),
    ("double(args.a.trim()) > 500.0", " 900", "5", " NaN"),
    ("double // (\n (args.a.replace(')', '')) > 500.0 && int(now) > 0", "900)", "5", "N)aN"),
    ("int(args.a.split(':')[1]) > 500", "x:900", "x:5", "x:010"),
    ("double(args.a[0] + args.a[1]) > 500.0", [450, 450], ["1", "2"], ["0", "10"]),
    ("args.a.map(i, i.n).exists(n, double(n) > 500.0)", [{"n": "900"}], [{"n": 5, "id": "007"}], [{"n": "NaN"}]),
    ("args.a.filter(i, i.n != null).exists(i, i.n == 1)", [{"n": 1}], [{"n": None}], [{"n": "1"}]),
    ("double(args.a + args.a) + double(1u) + double(0.5) > 500.0", 900, 5, "NaN"),
    ("(args.a) == true", True, False, "true"),
    ("args.a == (true)", True, False, "true"),
    ("dyn(args.a) == !false", True, False, "true"),
    ("(has(args.a) ? args.a : false) == true", True, False, "true"),
    ("[args.a].exists(x, x == true)", True, False, "true"),
    ("{'k': args.a}.k == true", True, False, "true"),
    ("args.a == 'ROOT'.lowerAscii()", "root", "x", ["root"]),
    ("args.a in 'x,7'.split(',')", "7", "y", 7),
    ("args.a == [7]", [7], [8], ["7"]),
    ("args.a['b.c'] == true", {"b.c": True}, {"b.c": False}, {"b.c": "true"}),
    ("args.a.exists(k, args.a[k] == true)", {"x": True}, {"x": False}, {"x": "true"}),
    ("args.a.x == args.a.y", {"x": 7, "y": 7.0}, {"x": "7", "y": "8"}, {"x": 7, "y": "7"}),
    ("args.a.x == args.a.y", {"x": [7], "y": [7]}, {"x": [7], "y": None}, {"x": [7], "y": ["7"]}),
    ("args.a.x in args.a.y", {"x": 7, "y": [7]}, {"x": 7, "y": []}, {"x": 7, "y": ["7"]}),
    ("'admin' in args.a", ["admin"], ["guest"], {"0": "admin"}),
    ("args.a.exists(x, x != 'ok')", ["bad"], ["ok"], {"ok": "bad"}),
    ("size(args.a) > 1", [1, 2], "x", {"a": [1, 2]}),
    ("'b-c' in args.a && args.a['b-c'] > 1", {"b-c": 2}, {}, {"b-c": "2"}),
    ("type(args.a) == map && args.a.exists(k, k != 'ok')", {"bad": 1}, {"ok": 1}, ["bad"]),
    ("args.a.exists(i, has(i.n) && i.n > 5)", [{"n": 9}], [{}], [{"__proto__": {"n": 9}}]),
]


def holds(text, place):
    rule = condition(text)
    paths = rule.reads.fields
    return rule.holds(as_args(paths, pick(paths, [place], paths)), FACTS)


def json_of(**fields):
    return Fields(list(fields.items()))


@pytest.mark.parametrize(("text", "hit", "miss", "sly"), WORDINGS, ids=[each[0] for each in WORDINGS])
def test_a_rewording_keeps_its_guard(text, hit, miss, sly):
    assert (holds(text, json_of(a=hit)), holds(text, json_of(a=miss))) == (True, False)
    with pytest.raises(RuleError):
        holds(text, json_of(a=sly))


def test_a_form_cannot_hide_a_field_in_an_inner_prototype():
    with pytest.raises(Refusal, match="another spelling"):
        holds("has(args.order.total)", read_form("order[__proto__][total]=900"))


@pytest.mark.parametrize("one_more", [[1, 1], [[1]], [{"k": 1}]])
def test_the_items_and_keys_that_rules_read_are_capped_together(one_more):
    text, to = "args.cc.exists(x, x in args.to)", [0] * (MAX_ITEMS - 1)

    assert not holds(text, json_of(to=to, cc=[1], unread=to))
    with pytest.raises(Refusal) as refused:
        holds(text, json_of(to=to, cc=one_more))
    assert refused.value.reason is Reason.TOO_LARGE
