"""JSON is read strictly, with exact numbers and within limits."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.http.json_body import MAX_DEPTH, MAX_VALUES, read_json
from tests.core.reading import JSON, api_of, as_bytes, read, refusal, soup

DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc", max_size=2), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "number", ["9007199254740995", "-123456789012345678901234567890", "0.10000000000000000001", "1.10", "1E400"]
)
def test_a_number_keeps_its_digits_in_the_resource_and_the_record(number):
    described = read(f'{{"order": {number}}}', JSON, api=api_of("{args.order}"))

    assert (described.resource, bytes(described.fields["order"])) == (number, number.encode())


@pytest.mark.parametrize(
    "body",
    [
        b'{"a":1,"a":1}',
        b'{"a":1,"\\u0061":2}',
        b'[{"b":{"a":1,"a":2}}]',
        rb'["\Ud800", "\ud800"]',
        rb'"\ud800\UD800"',
        b"NaN",
        b"[-Infinity]",
        b"{}{}",
        b"[1,]",
        b"01",
        b"// no\n1",
        b'"\xff"',
        b'"\n"',
        b"\xef\xbb\xbf{}",
        "{}".encode("utf-16-le"),
        b" ",
    ],
)
def test_what_parsers_disagree_on_is_refused(body):
    assert refusal(read_json, body) == "ambiguous_request"


def test_depth_is_limited_but_brackets_in_strings_do_not_count():
    assert refusal(read_json, b"[" * MAX_DEPTH + b"]" * (MAX_DEPTH - 1) + b",[]]") is None
    assert refusal(read_json, b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1)) == "too_large"
    assert refusal(read_json, json.dumps(['"' + "[" * 500]).encode()) is None
    assert refusal(read_json, b'["\\\\",' + b"[" * 100_000) == "too_large"


@pytest.mark.parametrize("depth", [2_000, 30_000, 300_000])
@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"b":1,"a":', b"}")])
def test_deep_nesting_is_refused_in_a_thread_too(opening, closing, depth):
    """Only the size of a thread's stack stops the parser, and the encoder needs more of it for each level."""
    body = opening * depth + b"1" + closing * depth

    with ThreadPoolExecutor(1) as thread:
        assert refusal(read_json, body) == thread.submit(refusal, read_json, body).result() == "too_large"


def test_the_number_of_values_is_limited_but_not_the_length_of_a_string():
    assert refusal(read_json, b"[" + b"0," * MAX_VALUES + b"0]") == "too_large"
    assert refusal(read_json, b'"' + b"0," * MAX_VALUES + b'"') is None


def test_half_an_emoji_is_accepted_and_can_be_recorded():
    described = read('{"text": "\\ud83d\\u0000"}', JSON, api=api_of(record=[("text",)]))

    assert json.loads(bytes(described.fields["text"])) == "\\ud83d\\u0000"


@given(DOCUMENTS)
def test_the_canonical_form_keeps_the_value_and_forgets_the_layout(document):
    _, canonical = read_json(json.dumps(document).encode())

    assert json.loads(canonical) == document
    assert read_json(json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False).encode())[1] == canonical


@given(soup("{", "}", "[", "]", '"a"', '"\\ud800"', ":", ",", "1", "e", ".", "-", "\\", "9" * 5000))
def test_any_text_is_read_or_refused(text):
    assert refusal(read_json, as_bytes(text)) in (None, "ambiguous_request")


def test_minus_zero_is_not_taken_for_zero():
    assert read_json(b'{"a":[-0]}')[1] != read_json(b'{"a":[0]}')[1]
    assert read_json(b"-0")[1] != read_json(b"0")[1]
    assert read_json(b'[ -0.5, 1e-0, "a-0" ]')[1] == b'[-0.5,1e-0,"a-0"]'
