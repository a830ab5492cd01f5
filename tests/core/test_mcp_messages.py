"""A client's message is read as any parser would read it, or refused; and so are the headers that repeat it."""

import json
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from gateway.core.mcp import mirrors, wire
from gateway.core.mcp.client import read_client
from gateway.core.mcp.messages import ProtocolError, read_message

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner), max_leaves=5)
WRAPPER_PIECES = ["=?base64?", "?=", "YQ==", " ", "\t", "\r\n", "é", "a", "1", "true"]
texts = st.text() | st.lists(st.sampled_from(WRAPPER_PIECES)).map("".join)
mirrored = texts | st.integers() | st.booleans()
MARKS = mirrors.marks_of({"properties": {"where": {"properties": {"region": {"x-mcp-header": "Region"}}}}})
CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","_meta":{},"arguments":{"b":[1.0,"c"]}}}'
SPLICES = [b"", b'"', b"\\", b",", b"{", b"]", b"\xff", b"\\ud800", b"null", b"9" * 5000, b'"name":"b",', b'"ID":2,']


def call(**params):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


def without_repeats(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


@given(values, st.sampled_from([None, 1]), st.booleans())
def test_params_are_kept_as_they_were_written(value, indent, only_ascii):
    written = json.dumps(value, indent=indent, ensure_ascii=only_ascii).encode()

    message = read_message(CALL.replace(b'"_meta":{}', b'"novel": ' + written))

    assert bytes(message.as_written["novel"]) == written
    line = wire.one_line(wire.request("tools/call", message.as_written, 1))
    assert len(line.splitlines()) == 1 and json.loads(line)["params"]["novel"] == value


@settings(max_examples=500)
@given(st.integers(0, len(CALL)), st.integers(0, 6), st.sampled_from(SPLICES))
def test_a_damaged_message_is_refused_or_read_as_the_standard_library_reads_it(at, length, splice):
    data = CALL[:at] + splice + CALL[at + length :]

    with suppress(ProtocolError):
        message = read_message(data)
        read = json.loads(data, object_pairs_hook=without_repeats)
        assert (message.id, message.method) == (read.get("id"), read.get("method"))
        assert json.loads(wire.encode(message.as_written)) == read.get("params", {})


@given(st.sampled_from(["jsonrpc", "id", "method", "params", "name", "arguments", "_meta"]), st.data())
def test_a_key_that_the_gate_reads_is_refused_in_any_other_letter_case(key, data):
    spelling = "".join(data.draw(st.sampled_from([c, c.upper(), "ſ" if c == "s" else c])) for c in key)
    assume(spelling != key)
    quoted, other = f'"{key}"'.encode(), f'"{spelling}"'.encode()

    for replacement in (other, other + b":0," + quoted):
        with pytest.raises(ProtocolError):
            read_message(CALL.replace(quoted, replacement))


@given(values, values, st.sampled_from([None, "odd", *wire.LEGACY_VERSIONS, wire.MODERN_VERSION]))
def test_a_client_is_modern_only_if_its_header_says_so_too(version, capabilities, header):
    for named in (version, wire.MODERN_VERSION):
        meta = {wire.META_VERSION: named, wire.META_CAPABILITIES: {"elicitation": capabilities}}
        message = read_message(json.dumps(call(_meta=meta)).encode())
        if named == header == wire.MODERN_VERSION:
            assert read_client(message, header, None).is_modern
        else:
            with pytest.raises(ProtocolError):
                read_client(message, header, None)


def require_agreement(headers, name, region):
    message = read_message(json.dumps(call(name=name, arguments={"where": {"region": region}})).encode())
    mirrors.require_agreement(message, headers.get, required=True)
    mirrors.require_marked_agreement(MARKS, message.params["arguments"], headers.get, required=True)


@settings(max_examples=200)
@given(texts, mirrored, mirrored)
def test_rebuilt_headers_are_safe_to_send_and_agree_with_their_own_body_alone(name, region, other):
    headers = dict(mirrors.rebuilt("tools/call", name, MARKS, {"where": {"region": region}}))

    assert len(headers) == 3
    assert all(value.isascii() and value.isprintable() and value == value.strip() for value in headers.values())
    require_agreement(headers, name, region)
    for changed in [(f"{name} ", region), (name, None), (name, [region]), (name, f"{other}{region}!")]:
        with pytest.raises(ProtocolError):
            require_agreement(headers, *changed)


def test_a_mirrored_integer_is_compared_exactly_and_by_value():
    headers = {"Mcp-Method": "tools/call", "Mcp-Name": "a", "Mcp-Param-Region": "9007199254740995.0"}

    require_agreement(headers, "a", 9007199254740995)
    for other in (9007199254740996, "9007199254740995"):
        with pytest.raises(ProtocolError):
            require_agreement(headers, "a", other)


@pytest.mark.parametrize("number", [b"1e999", b"0.10000000000000000001", b"-0"])
def test_what_is_added_to_a_message_is_read_as_if_the_client_had_sent_it(number):
    sent = read_message(CALL.replace(b'"_meta"', b'"inputResponses":{"a":%s},"_meta"' % number))

    added = read_message(CALL).adding(inputResponses=sent.as_written["inputResponses"])

    assert (added.params, added.values_say_all) == (sent.params, sent.values_say_all)
