"""Which headers cross the gateway. The agent rides on the upstream's secret, so a strange one is refused."""

from collections.abc import Collection, Iterable
from enum import Enum, auto

from gateway.core import tokens
from gateway.core.reasons import Reason, Refusal, ambiguous
from gateway.core.text import storable

Headers = list[tuple[str, str]]

CREDENTIAL_HEADERS = ("authorization", "x-api-key", "private-token")


class _Fate(Enum):
    PASS = auto()
    PASS_UNDIGESTED = auto()  # differs between two tries of the same call
    DROP = auto()
    OVERRIDE = auto()


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HOP_BY_HOP = _names("""
    connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer
    transfer-encoding upgrade http2-settings""")
_SET_BY_GATEWAY = _names("host content-length expect remit-*")
_LOAD_BALANCERS = _names("""
    forwarded via x-forwarded-* x-real-ip x-client-ip true-client-ip x-original-forwarded-for x-scheme
    x-envoy-* x-amzn-trace-id x-amzn-tls-* x-amz-cf-id cloudfront-* cf-* cdn-loop fastly-* fly-* x-azure-*
    x-appgw-trace-id x-arr-log-id x-original-host x-cloud-trace-context x-request-start""")
_OVERRIDES = _names("""
    x-http-method-override x-http-method x-method-override x-original-method x-original-url
    x-original-uri x-rewrite-url""")
_STANDARD = _names("""
    accept accept-charset accept-encoding accept-language cache-control content-digest content-disposition
    content-encoding content-language content-md5 content-range content-type if-match if-modified-since
    if-none-match if-range if-unmodified-since last-event-id origin pragma prefer range referer
    anthropic-beta anthropic-version git-protocol notion-version openai-beta stripe-version time-zone
    x-atlassian-token x-github-api-version x-requested-with""")
_VARYING = _names("""
    user-agent date dnt priority sec-fetch-* sec-ch-* upgrade-insecure-requests idempotency-key
    x-idempotency-key traceparent tracestate baggage b3 x-b3-* sentry-trace x-datadog-* x-request-id
    x-correlation-id x-client-request-id x-stainless-* x-stripe-client-* x-goog-api-client postman-token
    kubectl-command kubectl-session""")
_NEVER_RETURNED = _HOP_BY_HOP | _names("alt-svc strict-transport-security")


def why_unpassable(name: str) -> str | None:
    """Why no catalogue may list this header in `pass_headers`."""
    name = name.lower()
    if name in _OVERRIDES:
        return "it overrides the method or path that was checked"
    if name in CREDENTIAL_HEADERS:
        return "it carries the agent's credential"
    if name in _HOP_BY_HOP or _listed(name, _SET_BY_GATEWAY):
        return "the gateway sets it itself"
    return None


def _listed(name: str, names: frozenset[str]) -> bool:
    return name in names or any(entry[-1] == "*" and name.startswith(entry[:-1]) for entry in names)


class HeaderPolicy:
    """One upstream's. `dropped` includes the headers that carry its own secret and the agent's credential."""

    def __init__(self, passed: Iterable[str] = (), dropped: Iterable[str] = ()) -> None:
        passed = {name.lower() for name in passed}
        fates = {
            **dict.fromkeys(_STANDARD, _Fate.PASS),
            **dict.fromkeys(_LOAD_BALANCERS | {"cookie"}, _Fate.DROP),
            **dict.fromkeys(passed, _Fate.PASS),
            **dict.fromkeys(_VARYING, _Fate.PASS_UNDIGESTED),
            **dict.fromkeys(_OVERRIDES, _Fate.OVERRIDE),
            **dict.fromkeys(map(str.lower, dropped), _Fate.DROP),
            **dict.fromkeys((*_HOP_BY_HOP, *_SET_BY_GATEWAY, *CREDENTIAL_HEADERS), _Fate.DROP),
        }
        self._fates = fates
        # The narrowest first, so that no wide family in `passed` can let `Remit-*` through.
        families = sorted((name for name in fates if name.endswith("*")), key=len, reverse=True)
        self._families = [(name[:-1], fates[name]) for name in families]
        self._never_returned = _NEVER_RETURNED | ({"set-cookie", "set-cookie2"} - passed)

    def towards_upstream(self, headers: Collection[tuple[str, str]]) -> tuple[Headers, Headers]:
        """The headers to forward, and those of them that the digest covers. Names are in lower case."""
        forwarded: Headers = []
        digested: Headers = []
        one_hop = _claimed_by_connection(headers)
        for spelling, value in headers:
            name = spelling.lower()
            fate = _Fate.DROP if name in one_hop else self._fates.get(name) or self._fate_of_family(name)
            if fate is _Fate.DROP:
                continue
            if fate is _Fate.OVERRIDE:
                raise ambiguous(f"The header {name} overrides the method or the path.")
            if not (value.isprintable() or value.replace("\t", "").isprintable()):
                raise ambiguous(f"The header {name} holds bytes that are not text.")
            if tokens.appears_in(value):
                raise ambiguous(f"The header {name} would carry a Remit credential to the upstream.")
            forwarded.append((name, value))
            if fate is _Fate.PASS:
                digested.append((name, value))
        return forwarded, digested

    def _fate_of_family(self, name: str) -> _Fate:
        for prefix, fate in self._families:
            if name.startswith(prefix):
                return fate
        raise Refusal(Reason.HEADER_REFUSED, f"The header is {storable(name)[:100].title()}.")

    def towards_agent(self, headers: Collection[tuple[str, str]]) -> Headers:
        one_hop = _claimed_by_connection(headers)
        return [
            (name, value)
            for name, value in headers
            if (key := name.lower()) not in self._never_returned and key not in one_hop and not key.startswith("remit-")
        ]


def _claimed_by_connection(headers: Iterable[tuple[str, str]]) -> set[str]:
    """The headers that `Connection` names are for one hop only."""
    return {
        token.strip() for name, value in headers if name.lower() == "connection" for token in value.lower().split(",")
    }
