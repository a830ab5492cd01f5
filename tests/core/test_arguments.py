"""The list that an approver reads gives back exactly what was sent, or there is no list."""

import hashlib
import json
import re
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.core.arguments import LONGEST_VALUE, MOST_ARGUMENTS, arguments_of
from gateway.core.display import visible

JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"
QUOTED = r'"(?:[^"\\]|\\.)*"'
PIECES = [*'aA0.[]"\\ \r\n\t?&=+%', "\\u202e", "\u202e", "\u0430", "\uff41", "\U000e0041", '"]["', "true"]

texts = st.lists(st.sampled_from(PIECES) | st.characters(codec="utf-8"), max_size=4).map("".join)
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
fields = st.lists(st.tuples(texts, texts), max_size=4)


def read(shown):
    """As a careful person would."""
    escapes = {"r": "\r", "t": "\t", '"': '"', "\\": "\\"}
    assert all(character.isprintable() or character == "\n" for character in shown)
    text = shown[1:-1] if re.fullmatch(QUOTED, shown) else shown
    return re.sub(r"\\(u.{4}|U.{8}|.)", lambda found: escapes.get(found[1]) or chr(int(found[1][1:], 16)), text)


def path_of(name):
    steps = re.findall(rf"\[(\d+)\]|\[({QUOTED})\]|\.?([^.\[]+)", name)
    return tuple(int(index) if index else read(quoted or plain) for index, quoted, plain in steps)


def leaves(value, path=()):
    if not (value and isinstance(value, dict | list)):
        return [(path, repr(value))]
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return [leaf for step, member in members for leaf in leaves(member, (*path, step))]


def listed(content, kind=JSON, target="/"):
    found = arguments_of(target, kind, content)
    return found and [(argument.name, argument.value) for argument in found]


@settings(max_examples=400)
@given(documents)
def test_a_json_body_can_be_read_back_from_its_list(document):
    shown = listed(json.dumps(document).encode())

    assert [(path_of(n), repr(read(v) if v[0] == '"' else json.loads(v))) for n, v in shown] == leaves(document)


@settings(max_examples=200)
@given(fields, fields)
def test_a_query_and_a_form_can_be_read_back_in_order_and_apart(query, form):
    shown = arguments_of(f"/?{urlencode(query)}", FORM, urlencode(form).encode())

    sent = [("query", *pair) for pair in query] + [("body", *pair) for pair in form]
    assert [(each.place, read(each.name), read(each.value)) for each in shown] == sent
    assert not any(each.name == "" or each.name.startswith("?") for each in shown)


@given(st.binary(max_size=40), st.sampled_from([None, "text/plain", JSON, FORM, MULTIPART, "a/b; ;="]))
def test_any_bytes_give_a_list_or_none_and_never_an_empty_one(content, kind):
    assert (listed(content, kind) == []) == (not content or (kind == FORM and not content.strip(b"&")))


def test_numbers_keep_their_digits():
    assert listed(b'[1.10, 1e2, 12345678901234567890123, "1"]') == [
        ("[0]", "1.10"),
        ("[1]", "1e2"),
        ("[2]", "12345678901234567890123"),
        ("[3]", '"1"'),
    ]


def test_json_that_is_called_a_form_is_shown_whole():
    assert listed(b'{"memo":"&amount=900&"}', FORM) == [("", r'"{\"memo\":\"&amount=900&\"}"')]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (json.dumps([0] * (MOST_ARGUMENTS + 1)).encode(), JSON),
        (b'{"a": 1}' + b" " * MOST_ARGUMENTS * LONGEST_VALUE, JSON),
        (b"\xff", "text/plain"),
        (b"a=%C3%A9", f"{FORM}; charset=iso-8859-1"),
    ],
    ids=["many", "huge", "binary", "another charset"],
)
def test_there_is_no_list_where_it_would_leave_something_out(content, kind):
    assert listed(content, kind) is None


def test_a_part_shows_its_headers_and_only_a_real_file_is_summed_up():
    head = 'Content-Disposition: form-data; name="a"'
    parts = [(head, b"(not shown)"), (f"{head}\r\nContent-Type: text/html", b"x"), (f'{head}; filename="f"', b"\xff")]
    content = b"".join(b"--b\r\n%s\r\n\r\n%s\r\n" % (head.encode(), data) for head, data in parts) + b"--b--"
    digest = hashlib.sha256(b"\xff").hexdigest()

    assert [value for _, value in listed(content, MULTIPART)] == [
        '"(not shown)"',
        f'{head}\nContent-Type: text/html\n\n"x"',
        f'{head}; filename="f"\n\n(not shown: 1 bytes, SHA-256 {digest})',
    ]


def test_names_that_an_upstream_could_confuse_are_marked():
    body = {"amount": 1, "to": {"a": 1}, "To": {"b": 2}, "memo": {"a": 1, "b": 2}}

    shown = arguments_of("/?amount=9&tag[]=1&tag[]=2", JSON, json.dumps(body).encode())

    assert [each.name for each in shown if each.clashes] == ["amount", "amount", "to.a", "To.b"]


def test_letters_that_pass_for_latin_are_spelled_out_and_other_languages_are_left_alone():
    for disguised in ("p\u0430ypal", "\u0441\u043e\u0440\u0443", "\u039fK", "\uff41dmin", "1\U0001d7ce0"):
        assert visible(disguised) == disguised.encode("unicode_escape").decode()
    for honest in ("Привет, мир", "Ελλάδα", "café 日本語，Straße m²"):
        assert visible(honest) == honest


def test_one_long_value_does_not_hide_the_others_or_their_clash():
    body = json.dumps({"fee": 5, "memo": "x" * LONGEST_VALUE, "Fee": 9999}).encode()

    assert [(each.name, each.value[:11], each.clashes) for each in arguments_of("/", JSON, body)] == [
        ("fee", "5", True),
        ("memo", "(not shown:", False),
        ("Fee", "9999", True),
    ]


def test_short_words_capitals_and_latin_variants_that_pass_for_ascii_are_spelled_out():
    for disguised in ("\u0410\u0421\u041c\u0415", "\u0441\u043e_1042", "p\u0251ypal", "\ua4d0ay", "a\u2010b"):
        assert visible(disguised) == disguised.encode("unicode_escape").decode()
