"""Which headers cross, where the credential is found, and whose address is believed."""

import base64
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given

from gateway.core import tokens
from gateway.core.http.credentials import shown_secrets
from gateway.core.http.headers import HeaderPolicy
from gateway.core.http.source import source_address
from gateway.core.reasons import Refusal
from tests.core.reading import refusal, soup

SECRET, SECOND = (f"twa_{'p' * 12}_{letter * 52}" for letter in "ab")
PROXIES = [ip_network("10.0.0.0/8")]


def fate(name, value="x", **policy):
    try:
        forwarded, digested = HeaderPolicy(**policy).towards_upstream([(name, value)])
    except Refusal as refused:
        return refused.reason
    return "digested" if digested else "passed" if forwarded else "dropped"


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("digested", "Accept Content-Type If-Match Range Stripe-Version X-GitHub-Api-Version"),
        ("passed", "User-Agent Idempotency-Key traceparent X-Stainless-Retry-Count Sec-Fetch-Mode"),
        ("dropped", "Authorization X-Api-Key PRIVATE-TOKEN Cookie Host TE Expect Remit-Agent X-Forwarded-For CF-Ray"),
        ("header_refused", "Sudo Stripe-Account Impersonate-User Remit_Agent X_HTTP_Method_Override"),
        ("ambiguous_request", "X-HTTP-Method-Override X-Method-Override X-Original-URL X-Rewrite-URL"),
    ],
)
def test_each_header_has_its_fate_in_any_letter_case(expected, names):
    for name in (*names.split(), *names.upper().split()):
        assert fate(name) == expected, name


def test_an_upstream_may_pass_or_drop_a_strange_header():
    assert fate("sudo", passed=["Sudo"]) == "digested"
    assert fate("sudo", passed=["Sudo"], dropped=["SUDO"]) == "dropped"
    assert fate("X-Crm-Region", passed=["X-Crm-*"]) == "digested"


def test_a_wide_family_opens_nothing_that_a_narrower_rule_closes():
    assert fate("Remit-Agent", passed=["Re*"]) == "dropped"
    assert fate("X-Crm-Admin", passed=["X-*"], dropped=["X-Crm-*"]) == "dropped"
    assert fate("X-Api-Key", passed=["X-*"]) == "dropped"
    assert fate("X-Original-URL", passed=["X-*"]) == "ambiguous_request"


@pytest.mark.parametrize("value", ["a\r\nSudo: boss", "a\0", "\udcff", f"mine is {SECRET}"])
def test_a_value_that_is_not_text_or_holds_a_credential_is_refused(value):
    assert fate("User-Agent", value) == "ambiguous_request"


def test_a_header_that_connection_names_stays_on_its_hop():
    headers = [("Connection", "close, ACCEPT"), ("Accept", "a"), ("Range", "b")]

    assert HeaderPolicy().towards_upstream(headers)[0] == [("range", "b")]
    assert HeaderPolicy().towards_agent(headers) == [("Range", "b")]


def test_a_reply_loses_cookies_and_remit_headers():
    reply = [("Set-Cookie", "a"), ("Remit-Decision", "forged"), ("ETag", "b")]

    assert HeaderPolicy().towards_agent(reply) == [("ETag", "b")]
    assert HeaderPolicy(["Set-Cookie"]).towards_agent(reply) == [("Set-Cookie", "a"), ("ETag", "b")]


@given(soup("remit-", "x-stainless-", "accept", "cookie"), soup("\r", "\n", "\t", SECRET))
def test_no_forwarded_header_holds_a_line_break_or_a_credential(name, value):
    for headers in ([(name, value)], [("Accept", value)]):
        if not refusal(HeaderPolicy().towards_upstream, headers):
            for _, sent in HeaderPolicy().towards_upstream(headers)[0]:
                assert not (set(sent) & set("\r\n\0") or tokens.appears_in(sent))


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


@pytest.mark.parametrize(
    ("authorizations", "others", "secrets"),
    [
        ([], [], []),
        (["Bearer"], [""], []),
        ([f"bearer  {SECRET}"], [], [SECRET]),
        ([f"token {SECRET}"], [], [SECRET]),
        ([SECRET], [], [SECRET]),
        ([basic(f"git:{SECRET}")], [], [SECRET]),
        ([basic(f"{SECRET}:")], [], [SECRET]),
        ([f"Bearer {SECRET}"], [SECRET], [SECRET]),
        ([f"Bearer {SECRET}"], [SECOND], [SECRET, SECOND]),
        ([basic(f"{SECRET}:{SECOND}")], [], [SECRET, SECOND]),
        (["Basic é"], [SECRET], ["Basic é", SECRET]),
    ],
)
def test_each_distinct_secret_is_found(authorizations, others, secrets):
    assert shown_secrets(authorizations, others) == secrets


@given(soup("Basic ", "Bearer ", "/w==", "Og==", "="))
def test_no_other_header_hides_a_genuine_secret(value):
    assert SECRET in shown_secrets([value, f"Basic {value}", f"Bearer {SECRET}"], [value])


@pytest.mark.parametrize(
    ("peer", "claims", "trusted", "source"),
    [
        ("10.0.0.1", ["192.0.2.1"], [], "10.0.0.1"),
        ("192.0.2.9", ["192.0.2.1"], PROXIES, "192.0.2.9"),
        ("10.0.0.1", [], PROXIES, "10.0.0.1"),
        ("10.0.0.1", ["192.0.2.66, 192.0.2.1", "10.0.0.2"], PROXIES, "192.0.2.1"),
        ("10.0.0.1", ["192.0.2.66, unknown"], PROXIES, "10.0.0.1"),
        ("10.0.0.1", ["2001:DB8:0::1%any text"], PROXIES, "2001:db8::1"),
    ],
)
def test_forwarded_for_is_believed_only_as_far_as_trusted_proxies_wrote_it(peer, claims, trusted, source):
    assert source_address(peer, claims, trusted) == source


@given(soup("10.0.0.2", "192.0.2.66", ",", "::1", "%"))
def test_a_caller_cannot_choose_its_source(claim):
    assert source_address("10.0.0.1", [claim, "192.0.2.1"], PROXIES) == "192.0.2.1"
    assert "%" not in str(ip_address(source_address("10.0.0.1", [claim], PROXIES)))
