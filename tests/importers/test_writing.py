"""What is written is read back as it was, and is safe to print."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.catalogue.yaml_file import read_yaml
from gateway.importers.writing import WIDTH, Commented, Unwritable, document, require_writable_schema

PIECES = [
    *("1e3", "010", "-0", "~", "null", "Null", "TRUE", "off", "<<", "=", "${HOME}", "$", "a", "word", "w" * 70),
    *(" ", "  ", "\n", "\n\n", "\r", "\r\n", "\t", "\\", "\\u0041", '"', "'", "# ", " #", ": ", ":", "- ", "? ", ","),
    *("---", "...", "&a", "*a", "!tag", "|", ">", "%", "@", "`", "{", "}", "[", "]", "effect: read"),
    *(
        "\x1b[2J",
        "\x00",
        "\x7f",
        "\x85",
        "\xa0",
        "\u2028",
        "\u202e",
        "\ufeff",
        "\uffff",
        "\U000e0041",
        "é",
        "аpple",
        "🙂",
    ),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=20)
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([1.79e308, 10**308])
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=10,
)


def in_tool(**entry):
    return {"upstreams": {"u": {"tools": {"t": entry}}}}


@pytest.fixture(scope="module")
def read_back(tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / "remit.yaml"

    def read(text):
        path.write_text(text, encoding="utf-8")
        return read_yaml(path).data

    return read


def nested(depth):
    return {"a": nested(depth - 1)} if depth else "leaf"


@settings(max_examples=300)
@given(schema=st.dictionaries(TEXT, JSON, max_size=3), description=TEXT.filter(bool), remark=TEXT)
def test_any_text_and_any_schema_read_back_whatever_the_comments_say(read_back, schema, description, remark):
    commented = Commented(description, [remark], remark)

    text = document(in_tool(description=commented, input_schema=schema), [remark])

    assert json.dumps(read_back(text)) == json.dumps(in_tool(description=description, input_schema=schema))
    assert text.replace("\n", "").isprintable()


def test_each_odd_word_stays_text_as_a_value_an_item_and_a_key(read_back):
    for word in ("", *PIECES):
        tree = in_tool(input_schema={"const": word, "enum": [word, [word]], word: {}})

        assert read_back(document(tree)) == tree, word


def test_long_text_is_wrapped_and_lines_stay_lines(read_back):
    tree = in_tool(description="Reads a file. " * 40 + "Then mail it.", input_schema={"title": "First\n\n  second\n"})

    text = document(tree)

    assert read_back(text) == tree
    assert max(map(len, text.splitlines())) <= WIDTH
    assert "title: |\n            First\n\n              second\n" in text


def test_the_deepest_schema_that_can_be_written_can_be_read(read_back):
    require_writable_schema(nested(59))

    assert read_back(document(in_tool(input_schema=nested(59)))) == in_tool(input_schema=nested(59))


@pytest.mark.parametrize(
    "schema",
    [nested(60), {"k" * 2000: 1}, {"a": float("inf")}, {"a": [10**400]}, {"a": float("nan")}, {"a": "\ud800"}],
)
def test_what_would_not_read_back_is_refused(schema):
    with pytest.raises(Unwritable):
        require_writable_schema(schema)
