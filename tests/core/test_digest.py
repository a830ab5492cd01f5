"""What an approval is for: the digest and the resource."""

import itertools

import pytest

from gateway.core import tokens
from gateway.core.http.resource import MAX_RESOURCE_LENGTH, ResourceTemplate
from tests.core.reading import FORM, JSON, MULTIPART, api_of, multipart, part, read

USUAL = {"body": '{"a": 1, "b": ["é", 2]}', "content_type": JSON, "headers": [("Accept", "a"), ("If-Match", "1")]}
FILE = part('name="file"; filename="a.txt"')


def digest(**changes):
    return read(**(USUAL | changes)).digest


def test_whatever_could_change_the_meaning_changes_the_digest():
    changes = [
        {},
        {"api": api_of(name="crm_other")},
        {"method": "PUT"},
        *({"target": target} for target in ("/pay/8", "/pay/7/", "/pay/7?a=1&a=2", "/pay/7?a=2&a=1")),
        *({"headers": [("If-Match", value) for value in values]} for values in ("", "1", "2", "12", "21")),
        {"content_type": "application/merge-patch+json"},
        *({"body": body} for body in ("", "{}", "null", "[1, 2]", "[2, 1]", "1", "1.0", '"1"', "true")),
        *({"body": body} for body in ("9007199254740995", "9007199254740996", "0.1", "0.10000000000000000001")),
        *({"body": body} for body in ('{"a": 1, "A": 2}', '{"A": 2, "a": 1}', '"\\ud800"', '"\\ud801"')),
        *({"body": body, "content_type": kind} for body in ("a=1", "a=2") for kind in (FORM, "text/plain", None)),
        *(
            {"body": multipart(*parts), "content_type": MULTIPART}
            for parts in (
                [FILE],
                [FILE + "y"],
                [FILE.replace("a.txt", "b.txt")],
                [FILE, part("name=a")],
                [part("name=a"), FILE],
            )
        ),
    ]

    assert len({digest(**change) for change in changes}) == len(changes)


@pytest.mark.parametrize(
    "name", ["Idempotency-Key", "traceparent", "X-Stainless-Retry-Count", "User-Agent", "Authorization", "Remit-Wait"]
)
def test_a_header_that_varies_between_tries_leaves_the_digest_alone(name):
    assert digest(headers=[*USUAL["headers"], (name, "2")]) == digest()


def test_layout_leaves_the_digest_alone():
    assert digest(body='{\n"b":["\\u00e9",2],"a":1}\n') == digest()
    assert digest(headers=[("if-match", "1"), ("ACCEPT", "a")]) == digest()
    assert digest(body=multipart(FILE), content_type=MULTIPART) == digest(
        body=multipart(FILE, boundary="other"), content_type='multipart/form-data; boundary="other"'
    )


def test_the_default_resource_is_the_path_and_ends_in_the_digest_if_there_are_arguments():
    assert read(target="/pay/%37/").resource == "/pay/7"
    for described in (read(target="/pay/7?a"), read("{}", JSON)):
        assert described.resource == f"/pay/7#{described.digest}"


@pytest.mark.parametrize(
    "body",
    ["{}", '{"a": null}', '{"a": ["x"]}', '{"a": {}}', f'{{"a": "{"x" * MAX_RESOURCE_LENGTH}"}}'],
    ids=lambda body: body[:12],
)
def test_a_template_that_cannot_be_filled_falls_back_to_the_digest(body):
    described = read(body, JSON, api=api_of("{id}/{args.a}"))

    assert described.resource == f"/pay/7#{described.digest}"


@pytest.mark.parametrize("text", ["{a}/{b}", "{a} to {b}!", "x{a}//{b}/", "{a}→{b}"])
def test_different_values_never_give_the_same_resource(text):
    template = ResourceTemplate.parse(text, "ab")
    pieces = ["", "a", "/", "%", "2F", " to ", "→", "\n", "\udcff"]
    values = {"".join(pair) for pair in itertools.product(pieces, repeat=2)}

    resources = {template.render({"a": a, "b": b}) for a in values for b in values}

    assert len(resources) == len(values) ** 2
    assert all(resource.isprintable() for resource in resources)


@pytest.mark.parametrize("text", ["{a}{b}", "{a}x{b}", "{a}%{b}", "{a", "{}", "{c}", "{args.}", "{args.a b}"])
def test_a_template_that_is_unreadable_or_could_confuse_values_is_an_error(text):
    with pytest.raises(ValueError, match="; "):
        ResourceTemplate.parse(text, "ab")


def test_a_templates_escapes_do_not_carry_a_credential_into_the_resource():
    token = tokens.mint(tokens.TokenKind.WORKLOAD).text

    described = read(f"a={token}&b=1", FORM, api=api_of("{args.a}_{args.b}"))

    assert described.resource == f"/pay/7#{described.digest}"
