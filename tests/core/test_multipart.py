"""Multipart bodies: what real clients send is read, and what parsers disagree on is refused."""

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.core.http.multipart import MAX_PARTS, read_parts
from tests.core.reading import MULTIPART, api_of, as_bytes, multipart, part, read, refusal, soup

BY_CHARGE = api_of("{args.charge}")
CHARGE = part('name="charge"', "ch_1")
FILE_NAMES = ["résumé (1).pdf", "a;b=c, d.txt", 'say "hi".txt', "back\\slash.txt", "ends in\\", "100%.txt", "写真.png"]


@pytest.mark.parametrize(
    "parameters",
    [
        'name="file"; filename=""',
        'name="file"; filename="say %22hi%22; 写真.txt"',
        r'name="file"; filename="C:\Users\me\a.txt"',
        r'name="file"; filename="say \"hi\" \\.txt"',
        "name=file; filename=a.txt; filename*=utf-8''a.txt",
        'filename="a.txt"; name="files[]"',
    ],
)
def test_a_file_is_accepted_however_its_name_is_spelled(parameters):
    assert read(multipart(part(parameters), CHARGE), MULTIPART, api=BY_CHARGE).resource == "ch_1"


def resource_of(seen):
    return read(seen.body, target=seen.target, headers=seen.headers.items(), api=BY_CHARGE).resource


@pytest.mark.parametrize("quote_fields", [True, False])
async def test_what_aiohttp_uploads_is_accepted(upstream, quote_fields):
    form = aiohttp.FormData({"charge": "ch_1", "first name": ""}, quote_fields=quote_fields)
    for name in FILE_NAMES:
        form.add_field("file", b"\r\n--\xff", filename=name)
    async with aiohttp.ClientSession() as client:
        await client.post(f"{upstream.url}/pay/7", data=form)

    assert resource_of(upstream.seen[0]) == "ch_1"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(multipart(CHARGE).replace("\r\n", "\n"), id="bare line feeds"),
        pytest.param("preamble\r\n" + multipart(CHARGE), id="text before"),
        pytest.param(multipart(CHARGE) + multipart(CHARGE), id="parts after the end"),
        pytest.param(multipart(CHARGE).removesuffix("--edge--\r\n"), id="no end"),
        pytest.param(multipart(part('name="a"', "x\n--edge\n")), id="a boundary in a value"),
        pytest.param(multipart(part('\r\n name="a"')), id="a folded header"),
        pytest.param(multipart(part('name="a"\r\nContent-Disposition: form-data; name="b"')), id="two dispositions"),
        pytest.param(multipart(part('name="a"\r\nContent-Transfer-Encoding: base64')), id="a transfer encoding"),
        pytest.param(multipart(part('name="a"\r\nContent-Type: multipart/mixed; boundary=b')), id="nested"),
    ],
)
def test_a_body_that_parsers_split_differently_is_refused(body):
    assert refusal(read, body, MULTIPART) == "ambiguous_request"


@pytest.mark.parametrize(
    "parameters",
    [
        'name="a"; NAME="b"',
        "name=\"a\"; name*=utf-8''b",
        "name*=utf-8''%73udo",
        "name*0=su; name*1=do",
        r'name="su\do"',
        'name="a"; filename="x; name=b"',
        r'filename="x\"; name="b"',
        r'name="a"; filename="x\"; name=b; y=\""',
        r'name="a"; filename="x\"name=b"',
        r'name="a"; filename="x\\"; name*0=b; y=\"',
        r'name="a; filename="x\y"',
    ],
)
def test_a_part_that_could_go_by_two_names_is_refused(parameters):
    assert refusal(read, multipart(part(parameters)), MULTIPART) == "ambiguous_request"


@pytest.mark.parametrize(
    "parameters", ["", "; boundary=edge; boundary=b", '; x="boundary=b"; boundary=edge', "; boundary=edge; boundary*=b"]
)
def test_there_must_be_exactly_one_boundary(parameters):
    assert refusal(read, multipart(CHARGE), f"multipart/form-data{parameters}") == "ambiguous_request"


def test_the_number_of_parts_is_limited():
    assert refusal(read, multipart(*["A: b\r\n\r\n"] * (MAX_PARTS + 1)), MULTIPART) == "too_large"


def test_values_that_are_not_utf_8_stay_distinct():
    bodies = [as_bytes(multipart(part("name=charge", value))) for value in ("\udcfe", "\udcff")]

    assert len({read(body, MULTIPART, api=BY_CHARGE).resource for body in bodies}) == 2


@given(st.lists(soup("\r\n", "--", "-edge", "\r\n\r\n").filter(lambda value: "--edge" not in value), max_size=3))
def test_each_value_is_found_byte_for_byte(values):
    body = as_bytes(multipart(*(part("name=a", value) for value in values)))

    assert [body[each.start : each.end] for each in read_parts(body, "edge")] == list(map(as_bytes, values))


@given(soup("name=", "name*=utf-8''", "; filename=", '"', "\\", "; ", "a", "%ff", "\r\n", "--edge", ":"))
def test_any_header_is_read_or_refused(text):
    assert refusal(read, as_bytes(multipart(part(text))), MULTIPART) in (None, "ambiguous_request")
