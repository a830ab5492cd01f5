"""A JSON-RPC message, read both as an upstream's and as a client's."""

import json
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

from gateway.core.http.fields import FieldPolicy
from gateway.core.http.routes import parse_route
from gateway.core.mcp import calls, mirrors, wire
from gateway.core.mcp.http_tools import Layout, as_result
from gateway.core.mcp.messages import read_message
from gateway.core.mcp.routes import McpRouter
from gateway.core.reasons import Refusal
from gateway.core.text import storable
from tests.fuzz.catalogue import NOTE, PAY, PLAIN
from tests.fuzz.checks import (
    SECRET,
    TOKEN,
    as_read,
    as_standard,
    assert_fit_for_the_trail,
    neighbours,
    standard_json,
    words,
)


def _message(**members):
    return json.dumps({"jsonrpc": "2.0", "id": 1, **members}, separators=(",", ":")).encode()


_ARGUMENTS = {"id": "a/b c%41", "amount": 1.5, "to": {"id": 7}, "note": [TOKEN, None], "tag": "é"}
SEEDS = [
    _message(method=wire.CALL_TOOL, params={"name": "pay", "arguments": _ARGUMENTS, "_meta": {"remit/a": 1, "b": 2}}),
    _message(method=wire.CALL_TOOL, params={"name": "note", "arguments": {"id": 1}, "inputResponses": {"a": {}}}),
    _message(method=wire.READ_RESOURCE, params={"uri": "pay://7?amount=5"}),
    _message(method=wire.READ_RESOURCE, params={"uri": f"note://{TOKEN}"}),
    _message(
        method=wire.COMPLETE,
        params={"ref": {"type": "ref/resource", "uri": "pay://{id}"}, "argument": {"name": "amount", "value": "1"}},
    ),
    _message(result={"content": [], "isError": True, "_meta": {"remit/decision": {}, "a": "b"}}),
    b"[%s]" % _message(error={"code": -1, "message": "a", "data": {"remit/decision": 1, "b": 2}}),
]
WORDS = [
    *words(f"{TOKEN} {TOKEN.replace('_', '%5F')}"),
    *words(r'{ } [ ] , " \ud800 \u0000 \n -0 1e999 null true %5F %74 .. / ? # =?base64?YQ==?= é'),
    *words('"id":2, "ID":2, "name":"a", "amount":1, "Amount":1, "arguments":{}, "context": "task":1, "_meta":{},'),
    b"\xff",
    b"\n",
]

API = calls.McpApi(McpRouter(), FieldPolicy(), 2**20)
for name, endpoint in {"pay": PAY, "note": NOTE}.items():
    API.router.add(f"{wire.CALL_TOOL} {name}", endpoint)
    API.router.add(f"{wire.READ_RESOURCE} {name}://{{id}}", endpoint)
MARKS = mirrors.marks_of({"properties": {name: {"x-mcp-header": name} for name in ("amount", "tag")}})
LAYOUTS = [
    Layout((parse_route(f"{method} /things/{{id}}"),), in_headers=frozenset({"tag"}), body_format=body_format)
    for method, body_format in [("GET", None), ("POST", "form"), ("POST", "json")]
]


def check(data):
    _check_as_an_upstreams(data)
    message = read_message(data)
    expected = standard_json(data)
    params = expected.get("params", {})
    assert (message.id, message.method) == (as_read(expected.get("id")), expected.get("method"))
    assert as_standard(message.params) == as_read(params)
    assert as_standard(message.as_written) == params
    assert message.adding(more=message.as_written).params["more"] == message.params
    if message.method not in (*mirrors.NAMED_BY, wire.COMPLETE):
        return

    wanted = calls.wanted_by(message)
    assert_fit_for_the_trail(wanted.path)
    description = _described(message)
    assert_fit_for_the_trail(wanted.path, description)
    assert wanted.method != wire.READ_RESOURCE or TOKEN not in unquote(wanted.name)
    assert not any(key.lower().startswith("remit/") for key in calls.passed_meta(message, is_approved=False))
    for other in neighbours(data):
        with suppress(Refusal):
            if _described(other_message := read_message(other)).digest == description.digest:
                assert _passed(other_message) == _passed(message)

    arguments = calls.arguments_of(message)
    _check_mirrors(message, wanted, arguments)
    for layout in LAYOUTS:
        try:
            _check_request(layout.request(arguments, message.as_written.get("arguments")), params.get("arguments"))
        except Refusal as refused:  # its detail is recorded
            assert SECRET[:20] not in storable(refused.detail) or SECRET[:20] in storable(str(arguments))


def _check_as_an_upstreams(data):
    json.loads(wire.one_line(as_result(200, [], data)))
    for envelope in wire.envelopes_in(data):
        calls.drop_remits_meta(envelope)
        line = wire.one_line(envelope)
        assert len(line.splitlines()) == 1
        assert wire.one_line(*wire.envelopes_in(line)) == line
        with suppress(RecursionError):
            sent = json.loads(line.decode(errors="replace"), parse_int=str)  # as a client in JavaScript decodes it
            assert envelope.is_error == ("result" not in sent or sent["result"].get("isError") is True)
            for meta in (sent.get("result", {}).get("_meta"), sent.get("error", {}).get("data")):
                assert not (isinstance(meta, dict) and "remit/decision" in meta)


def _described(message):
    wanted = calls.wanted_by(message)
    endpoint, parameters = API.router.match(wanted.method, wanted.name)
    return calls.describe(API, message, wanted, endpoint or PLAIN, parameters)[0]


def _passed(message):
    params = as_standard(calls.passed_params(message, calls.wanted_by(message), None))
    return message.method, params | {"arguments": params.get("arguments") or {}}


def _check_mirrors(message, wanted, arguments):
    headers = dict(mirrors.rebuilt(message.method, wanted.name, MARKS, arguments))
    assert all(value.isascii() and value.isprintable() for value in headers.values())
    mirrors_agree = False
    with suppress(Refusal):
        mirrors.require_agreement(message, headers.get, required=True)
        mirrors.require_marked_agreement(MARKS, arguments, headers.get, required=True)
        mirrors_agree = True
    assert mirrors_agree


def _check_request(request, arguments):
    url = urlsplit(request.target)
    _, things, identifier = url.path.split("/")
    assert (things, url.fragment) == ("things", "")
    assert not isinstance(arguments["id"], str) or unquote(identifier) == arguments["id"]
    rest = {name: value for name, value in arguments.items() if name not in ("id", "tag")}
    if ("content-type", "application/json") in request.headers:
        assert standard_json(request.body) == rest
    else:
        sent = parse_qsl(url.query or (request.body or b"").decode(), keep_blank_values=True)
        assert all(pair in sent for pair in rest.items() if isinstance(pair[1], str))
