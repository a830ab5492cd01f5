"""Links that point at the upstream are turned to the gateway; others are left alone."""

import pytest
from hypothesis import given
from yarl import URL

from gateway.core.http.links import Links
from tests.core.reading import soup

GATEWAY = "http://gateway.example.com"


def rewritten(name, value):
    links = Links("crm", URL("https://crm.example.com/v1"))
    return links.rewrite([(name, value)], URL("https://crm.example.com/v1/contacts/7"), GATEWAY)[0][1]


@pytest.mark.parametrize(
    ("link", "path"),
    [
        ("https://crm.example.com/v1/a%2Fb?q=%7E+1#top", "/crm/a%2Fb?q=%7E+1#top"),
        ("http://CRM.example.com/v1/a", "/crm/a"),
        ("//crm.example.com:443/v1", "/crm"),
        ("/v1/a", "/crm/a"),
        ("8", "/crm/contacts/8"),
        ("?page=2", "/crm/contacts/7?page=2"),
        ("/v10/a?secret=1", "/_remit/elsewhere"),
        ("../../login", "/_remit/elsewhere"),
    ],
)
def test_a_link_to_the_upstream_names_the_gateway(link, path):
    assert rewritten("Location", link) == GATEWAY + path


@pytest.mark.parametrize(
    "link",
    [
        "https://example.com/v1/a",
        "https://crm.example.com:8443/v1",
        "https://crm.example.com@example.com/v1",
        "mailto:a@example.com",
        "http://[",
        "http://a:b/",
    ],
)
def test_any_other_link_is_unchanged(link):
    assert rewritten("Location", link) == link


def test_each_target_in_a_link_header_is_turned_and_other_headers_are_not():
    value = '<{0}/a?ids=1,2>; rel="next", <https://example.com/>; rel="help", <{0}/b>'

    assert rewritten("Link", value.format("/v1")) == value.format(f"{GATEWAY}/crm")
    assert rewritten("ETag", "/v1/a") == "/v1/a"


@given(soup("https:", "//", "/", "crm.example.com", "/v1", "..", "[", "]", ":", "@", "99999", "?", "#", "%"))
def test_any_link_is_unchanged_or_stays_under_the_gateway(link):
    turned = rewritten("Location", link)

    assert turned == link or turned.startswith((f"{GATEWAY}/crm", f"{GATEWAY}/_remit/elsewhere"))
