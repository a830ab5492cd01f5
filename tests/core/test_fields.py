"""Refused fields are found in every spelling, and a field that the gate reads has one value."""

import json

import pytest
from hypothesis import given

from gateway.core.http.fields import MAX_FORM_FIELDS
from gateway.core.http.request import read_head
from gateway.core.model import Effect
from tests.core.reading import FORM, JSON, MULTIPART, api_of, as_bytes, multipart, part, read, refusal, soup

BY_CHARGE = api_of("{args.charge_id}")
BY_CUSTOMER = api_of("{args.customer.id}")


@pytest.mark.parametrize(
    "text",
    [
        "sudo=boss",
        "a=1&SUDO=boss",
        "%73udo=boss",
        "%2573udo=boss",
        "%C5%BFudo=boss",
        "%EF%BD%93udo=boss",
        "sudo[]=boss",
        "sudo%5Ba%5D=boss",
        "[sudo]=boss",
        "+sudo=boss",
        "sudo%00x=boss",
        "a=1;sudo=boss",
        "sudo[" + "a" * 300 + "]=boss",
    ],
    ids=lambda text: text[:20],
)
def test_sudo_is_refused_in_a_query_a_form_or_a_body_with_no_type(text):
    assert refusal(read, target=f"/pay/7?{text}") == "param_refused"
    assert refusal(read, text, FORM) == "param_refused"
    assert refusal(read, text) == "param_refused"


@pytest.mark.parametrize(
    "content_type", [JSON, "Application/JSON; charset=UTF-8", "application/vnd.api+json", FORM, None]
)
@pytest.mark.parametrize("name", ["sudo", "Sudo", "\\u0073udo", "ſudo"])
def test_sudo_is_refused_in_json_whatever_it_is_called(name, content_type):
    assert refusal(read, f'{{"{name}": "boss"}}', content_type) == "param_refused"


@pytest.mark.parametrize("parameters", ["name=sudo", 'NAME="Sudo"', 'name="sudo"; filename="a"', r'name="\ sudo"'])
def test_sudo_is_refused_in_multipart(parameters):
    assert refusal(read, multipart(part(parameters)), MULTIPART) == "param_refused"


@pytest.mark.parametrize(
    "name", ["_method", "_METHOD", ".method", "[method", "%5Bmethod", "token", "access_token", "private.token"]
)
def test_a_method_override_or_a_second_credential_is_ambiguous(name):
    assert refusal(read, target=f"/pay/7?{name}=x") == "ambiguous_request"


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("pseudo=sudo&sudoku=1&a[sudo]=1&page_token=1&method=GET&&=&tag=1&tag=2&note=100%;+ok", FORM),
        ("a=1", "Application/X-WWW-Form-Urlencoded; charset=UTF-8"),
        ('{"user": {"sudo": true}, "token": "tok_1"}', JSON),
        ('{"title": "as curl -d sends it", "url": "/?a=1&b=2"}', FORM),
        ('["sudo"]', JSON),
        ("sudo=boss", "text/plain"),
        (b"\x89PNG\xff&\xfe=", None),
    ],
)
def test_ordinary_bodies_pass(body, content_type):
    assert refusal(read, body, content_type) is None


def test_an_upstream_may_refuse_more_fields_and_pass_some_but_never_the_override():
    api = api_of(refused=["as_user"], passed=["token", "_method"])

    reasons = [refusal(read, target=f"/pay/7?{name}=x", api=api) for name in ("As.User", "sudo", "token", "_method")]

    assert reasons == ["param_refused", "param_refused", None, "ambiguous_request"]


@pytest.mark.parametrize(
    ("query", "body", "content_type"),
    [
        ("charge_id=1&charge_id=1", "", None),
        ("Charge_Id=1", "", None),
        ("charge.id=1", "", None),
        ("charge_id=1&charge[id=2", "", None),
        ("charge_id=1&charge_id[]=2", "", None),
        ("charge_id=1&a=b;charge_id=2", "", None),
        ("charge_id=1&charge_id;a=b", "", None),
        ("charge_id=1", '{"charge_id": 1}', JSON),
        ("charge_id=1", "charge_id=2", FORM),
        ("charge_id=1", '{"charge_id": 2}', FORM),
        ("charge_id=1", '{"charge_id": 2}', "text/plain"),
        ("", '{"charge_id": 1, "CHARGE_ID": 2}', JSON),
        ("", '{"note": "&charge_id=1&", "charge_id": 2}', FORM),
        ("", '{"charge_id": 2}&charge_id=1', FORM),
        ("", multipart(part("name=charge_id"), part("name=charge_id; filename=a")), MULTIPART),
    ],
)
def test_a_read_field_given_twice_in_two_places_or_in_another_spelling_is_refused(query, body, content_type):
    assert refusal(read, body, content_type, target=f"/pay/7?{query}", api=BY_CHARGE) == "ambiguous_request"


def test_a_path_parameter_that_is_read_cannot_be_given_again():
    assert refusal(read, '{"id": 8}', JSON, api=api_of("{id}")) == "ambiguous_request"


def test_a_nested_field_is_found_in_json_and_in_a_form_and_must_be_alone():
    assert read('{"customer": {"id": "c1"}}', JSON, api=BY_CUSTOMER).resource == "c1"
    assert read("customer%5Bid%5D=c1&customer[name]=a", FORM, api=BY_CUSTOMER).resource == "c1"
    assert refusal(read, '{"customer": {"id": 1, "ID": 2}}', JSON, api=BY_CUSTOMER) == "ambiguous_request"
    assert refusal(read, "customer[id]=1&customer=2", FORM, api=BY_CUSTOMER) == "ambiguous_request"


@pytest.mark.parametrize(
    ("content_type", "headers"),
    [
        (JSON, [("Content-Encoding", "gzip")]),
        (JSON, [("Content-Type", FORM)]),
        (f"{JSON}; charset=utf-16", []),
        (f"{JSON}, {FORM}", []),
        (f'text/plain; x="{JSON}"', []),
    ],
)
def test_a_body_whose_type_is_in_doubt_is_refused(content_type, headers):
    assert refusal(read, "{}", content_type, headers=headers) == "ambiguous_request"


def test_a_streamed_body_with_no_type_is_not_left_for_the_upstream_to_guess():
    head = read_head(api_of(effect=Effect.WRITE), "PUT", "/pay/7", [], body_size=None)

    assert (head.body_first, head.headers) == (False, [("content-type", "application/octet-stream")])


def test_the_number_of_form_fields_is_limited():
    assert refusal(read, "a&" * MAX_FORM_FIELDS + "a", FORM) == "too_large"


def test_a_long_recorded_field_is_kept_as_its_hash():
    described = read(json.dumps({"note": "x" * 2000}), JSON, api=api_of(record=[("note",)]))

    assert json.loads(bytes(described.fields["note"])).keys() == {"bytes", "sha256"}


@given(
    soup("customer", "[id]", "[", "]", "=", "&", ";", "%", "%ud800", "%ff", '{"', '":', "}"),
    soup("a/b", JSON, ";", "=", '"'),
)
def test_any_body_of_any_type_is_read_or_refused(text, odd_type):
    api = api_of(record=[("customer", "id")])
    for content_type in (FORM, JSON, None, odd_type):
        assert refusal(read, as_bytes(text), content_type, api=api) in (None, "ambiguous_request")
