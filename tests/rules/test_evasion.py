"""A rule on an amount is not passed by moving, repeating, re-casing, re-typing, re-encoding or compressing it."""

import gzip
import zlib

import pytest
from msgspec import Raw

from tests.core.reading import FORM, JSON, MULTIPART, multipart, part
from tests.support.mcp_wire import ERAS, RawClient, ScriptedUpstream, encode, tool
from tests.support.rules import ALLOWED, BY_RULE, pay, paying, rule, with_tools

OVER = "double(args.net_amount) > 500.0"
CONDITIONS = [OVER, f"has(args.net_amount) && {OVER}", '"net_amount" in args && int(args["net_amount"]) > 500']
REFUSED = {"rule", "rule_error", "ambiguous_request", "malformed_request", "header_refused"}

NAMES = ["Net_Amount", "NET_AMOUNT", "netAmount", "net-amount", "net_amount ", "net_amount\0x", "net_amount[]"]
NAMES += ["net_amount.value", "[net_amount]", "\ufeffnet_amount"]
TEXTS = [
    "900",
    "0900",
    "0x384",
    "9e2",
    "900e-2",
    " 900",
    "+900",
    "9_00",
    "1,900",
    "NaN",
    "Infinity",
    "٩٠٠",
    "5\0900",
    "",
]
VALUES = [b"900", b"900.0", b"9e2", b"1e999", b"9" * 30, b"[900]", b"[5,900]", b'{"a":900}', b"true", b"null"]
OBJECTS = [
    *(b'{"net_amount":%b}' % value for value in (*VALUES, *map(encode, TEXTS))),
    *(b"{%b:900}" % encode(name) for name in NAMES),
    *(b'{"net_amount":5,%b:900}' % encode(name) for name in NAMES),
    b'{"net_amount":5,"net_amount":900}',
    b'{"net_amount":900,"net_\\u0061mount":5}',
    b'{"net_\\u0061mount":900}',
    b'{"net_amount\\ud800":900}',
    b'{"__proto__":{"net_amount":900}}',
]
FORMS = [
    *(f"net_amount={text}" for text in ("900", "%39%30%30", "%2539%2530%2530", "900e-2", "5%00900", "+900", "NaN")),
    *(f"{name}=900" for name in ("NET_AMOUNT", "netAmount", "net.amount", "net+amount", "net[amount", "net_amount[]")),
    *(f"{name}=900" for name in ("net_%61mount", "net_%2561mount", "net_%u0061mount", "%20net_amount", "net_amount.a")),
    "net_amount=5&net_amount=900",
    "net_amount=900&net_amount=5",
    "a=1;net_amount=900",
    "net_amount=5;net_amount=900",
    "__proto__[net_amount]=900",
]
WHOLE, NAMED = b'{"net_amount":900}', 'name="net_amount"'
PARTS = [
    [part(NAMED, "900")],
    [part(NAMED, "5"), part(NAMED, "900")],
    [part('name="NetAmount"', "900")],
    [part(f'{NAMED}; filename="a"', "900")],
    [part("name*=UTF-8''net_amount", "900")],
    [part(f'name="a"; {NAMED}', "900")],
    [part(f"{NAMED}\r\nContent-Transfer-Encoding: base64", "1234")],
    [part(f"{NAMED}\r\nContent-Encoding: deflate", "5")],
    [part(f"{NAMED}\r\nContent-Type: text/plain; charset=utf-16", "5")],
    [f"Content-Type: {JSON}\r\n\r\n{WHOLE.decode()}"],
    [f"Content-ID: <metadata>\r\nContent-Type: {JSON}\r\n\r\n{WHOLE.decode()}"],
]
# The path after the tool's, the Content-Type, the body, and any Content-Encoding.
REQUESTS = [
    *(("", JSON, body) for body in OBJECTS),
    *((f"?{form}", None, None) for form in FORMS),
    *(("", FORM, form) for form in FORMS),
    *(("", MULTIPART, multipart(*parts)) for parts in PARTS),
    *(("", kind, body) for kind in (None, "text/plain", "application/xml") for body in (WHOLE, "net_amount=900")),
    *(("", JSON, body) for body in (b"[%b]" % WHOLE, encode(WHOLE.decode()), b"{}" + WHOLE, b"\xef\xbb\xbf" + WHOLE)),
    *(("", kind, WHOLE.decode().encode("utf-16")) for kind in (JSON, FORM, f"{JSON}; charset=utf-16")),
    *(("", kind, gzip.compress(WHOLE), *header) for kind in (JSON, FORM, None) for header in ((), ("gzip",))),
    ("", JSON, zlib.compress(WHOLE), "deflate"),
    ("", JSON, "net_amount=900"),
    ("", JSON, "{net_amount:900}"),
    ("", "application/vnd.api+json", WHOLE),
    ("", FORM, WHOLE),
    ("", f"{FORM}; charset=ibm037", "net_amount=900".encode("cp037")),
    ("?net_amount=5", JSON, WHOLE),
    ("?net_amount=900", FORM, "net_amount=5"),
    ("?net_amount=5", "text/plain", WHOLE),
    (";net_amount=900", None, None),
    ("%3Fnet_amount=900", JSON, '{"net_amount":5}'),
]


def tools(when, **entries):
    return "".join(
        f"{name}:\n  {entry}\n  effect: write\n  rules:\n  {rule(when)}\n" for name, entry in entries.items()
    )


async def send(agent, method, tail, kind, body, encoding=None):
    headers = {name: value for name, value in {"Content-Type": kind, "Content-Encoding": encoding}.items() if value}
    return await agent.request(
        method, f"/crm/pay/7{tail}", data=body, headers=headers, skip_auto_headers=["Content-Type"]
    )


@pytest.mark.parametrize("when", CONDITIONS)
async def test_over_http(start, upstream, when):
    _, agent = await start(with_tools(tools(when, pay='route: ["POST /pay/{id}", "GET /pay/{id}"]')))
    honest = [("", JSON, '{"net_amount":5}'), ("", FORM, "net_amount=5")]
    honest += [("", MULTIPART, multipart(part(NAMED, "5"), part('name="scan"; filename="a"')))]

    for method in ("POST", "GET"):
        assert [each for each in REQUESTS if (await send(agent, method, *each)).refusal[1] not in REFUSED] == []
    assert upstream.seen == []
    assert [(await send(agent, "POST", *each)).status for each in honest] == [200] * len(honest)
    assert (await send(agent, "GET", "?net_amount=5", None, None)).status == 200


@pytest.mark.parametrize("era", ERAS)
@pytest.mark.parametrize("when", CONDITIONS[:2])
async def test_over_mcp(start, when, era):
    async with ScriptedUpstream().serving() as server:
        server.lists["tools"] = [tool("pay")]
        _, agent = await start(with_tools(tools(when, pay="name: pay")).replace("url: UPSTREAM", f"mcp: {server.url}"))
        client = await RawClient.connected(agent, era)
        small, large = {"net_amount": 5}, {"net_amount": 900}

        for arguments in (*map(Raw, OBJECTS), [large], WHOLE.decode()):
            await client.call("crm_pay", arguments)
        for beside in ("Arguments", "argumentſ"):
            await client.call("crm_pay", small, **{beside: large})
        message = client.message("tools/call", {"name": "crm_pay", "arguments": large})
        await client.post(message | {"params": message["params"] | {"arguments": small}, "Params": message["params"]})
        await client.post(gzip.compress(encode(message)), {"Content-Encoding": "gzip"})

        assert [call.params for call in server.calls] == []
        assert (await client.call("crm_pay", large)).reason == "rule"
        assert (await client.call("crm_pay", small)).text == "done"


@pytest.mark.parametrize("when", CONDITIONS[:2])
@pytest.mark.parametrize("entry", ["route: POST /pay", "route: POST /pay\n  body_format: form", "route: GET /pay"])
async def test_as_an_http_tool_over_mcp(start, upstream, when, entry):
    _, agent = await start(with_tools(tools(when, pay=entry)))
    client = await RawClient.connected(agent)

    for arguments in OBJECTS:
        if arguments != b'{"net_amount":null}':  # a query and a form leave it out
            await client.call("crm_pay", Raw(arguments))

    assert upstream.seen == []
    assert (await client.call("crm_pay", {"net_amount": 900})).reason == "rule"
    assert (await client.call("crm_pay", {"net_amount": 5})).reason is None
    assert len(upstream.seen) == 1


async def test_an_amount_inside_an_object_or_a_list(start, upstream):
    inside = rule("has(args.order.total) && args.order.total == 900")
    listed = rule("has(args.lines) && args.lines.exists(line, has(line.unit_price) && double(line.unit_price) > 500.0)")
    _, agent = await start(paying("rules:", inside, listed))
    attempts = [
        *({"order": order} for order in ({"Total": 900}, {"total": "900"}, [{"total": 900}], '{"total":900}')),
        *({name: 900} for name in ("order.total", "order[total]")),
        *({"lines": [{"unit_price": price}]} for price in ("NaN", "900e-2", [900])),
        *({"lines": lines} for lines in ([{"unitPrice": 900}], {"0": {"unit_price": 900}}, [[{"unit_price": 900}]])),
    ]

    assert [fields for fields in attempts if (await pay(agent, **fields)).refusal[1] not in REFUSED] == []
    assert (await pay(agent, lines=[{"unit_price": 5}, {"unit_price": "900"}])).refusal == BY_RULE
    assert (await pay(agent, order={"total": 5}, lines=[{"unit_price": 5, "sku": "007"}])).refusal == ALLOWED
    assert len(upstream.seen) == 1
