"""No change between two definitions goes unshown."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.control.differences import between

VALUES = st.recursive(
    st.none() | st.integers(0, 2) | st.text("a\0é", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("pinned", "offered", "shown"),
    [
        ('{"a":{"b":1,"c":2}}', '{"a":{"c":2,"d":[3]}}', [("a.b", "1", None), ("a.d", None, "[3]")]),
        ('{"max":1e400}', '{"max":9007199254740993.0}', [("max", "1e400", "9007199254740993.0")]),
        ('{"a":"1"}', '{"a":1}', [("a", '"1"', "1")]),
        ('{"a":null}', "{}", [("a", "null", None)]),
        ('{"a.b":1}', '{"a.b":2}', [('"a.b"', "1", "2")]),
        (r'{"a":"\u00e9"}', r'{"a":"\n\u0000"}', [("a", '"é"', r'"\n\u0000"')]),
        ('{"a":1}', r'{"\ud800":1}', [("", '{"a":1}', r'{"\ud800":1}')]),
    ],
)
def test_each_changed_field_is_named_with_both_values(pinned, offered, shown):
    assert [(it.field, it.pinned, it.offered) for it in between(pinned, offered, ())] == shown


@given(VALUES, VALUES)
def test_applying_the_differences_to_the_pinned_gives_the_offered(old, new):
    pinned, offered = {"a": old}, {"a": new}
    for difference in between(json.dumps(pinned, sort_keys=True), json.dumps(offered, sort_keys=True), ()):
        *parents, name = difference.field.split(".")
        place = pinned
        for parent in parents:
            place = place[parent]
        if difference.offered is None:
            del place[name]
        else:
            place[name] = json.loads(difference.offered)
    assert pinned == offered


@pytest.mark.parametrize(
    "shape",
    [
        '{"a":' * 5000 + "VALUE" + "}" * 5000,
        json.dumps({"n" * 5000: dict.fromkeys(range(500))}).replace("null", "VALUE"),
    ],
    ids=["deep", "a long name over many fields"],
)
def test_an_odd_shape_is_shown_at_about_its_own_size(shape):
    found = between(shape.replace("VALUE", "1"), shape.replace("VALUE", "2"), ())

    assert 0 < sum(len(it.field + it.pinned + it.offered) for it in found) < 3 * len(shape)
