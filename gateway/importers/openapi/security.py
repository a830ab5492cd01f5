"""What a description's security definitions mean for the gateway, and which headers an agent may send."""

import re
from dataclasses import dataclass, field

from gateway.core.http.fields import FieldPolicy, Fields
from gateway.core.http.headers import CREDENTIAL_HEADERS, HeaderPolicy
from gateway.core.reasons import Reason, Refusal
from gateway.importers.openapi.documents import Documents, Node, Unresolved
from gateway.importers.openapi.names import words_of

_BY_DEFAULT = HeaderPolicy()
_HEADER = re.compile(r"[\w.-]{1,100}", re.ASCII)
_AS_ANOTHER = re.compile(
    r"sudo(?!ku)|impersonat|behalf|masquerad|\b(?:act|acting|run|log ?in) as\b|\bas user\b|\brunas\b"
)
# A header that says who is calling, or for whom. Too many are caught rather than too few: a note names each.
_WHO = re.compile(
    r"\b(?:user|userid|username|uid|login|email|account|tenant|org|organi[sz]ation|customer|project|workspace|actor|"
    r"principal|subject|identity|caller|roles?|groups?|scopes?|admin|owner|delegat\w*)\b"
)
_CREDENTIAL = re.compile(r"auth|token|secret|passw|credential|session|cookie|signature|apikey|\b(?:key|jwt|cert|pin)\b")
_SECOND_FACTOR = re.compile(r"\b(?:t?otp|mfa|2fa|csrf|xsrf)")
# They shape a reply or label a request. Only the first kind may follow a vendor's name: a spend limit is no page's.
_HARMLESS = re.compile(
    r"(?:x )?(?:(?:\w+ )?(?:api version|locale|language|time ?zone|(?:request|correlation|trace) id|idempotency key)"
    r"|version|page|per page|page size|limit|offset|cursor|sort|fields)"
)
_LIKE_A_HYPHEN = str.maketrans("_.", "--")


@dataclass(slots=True)
class Security:
    credential_header: str | None = None
    refuse_params: list[str] = field(default_factory=list)
    headers: set[str] = field(default_factory=set)  # as _canonical spells them
    secrets: list[str] = field(default_factory=list)  # each as a line under `headers:`
    warnings: list[str] = field(default_factory=list)

    def advice(self) -> list[str]:
        if not self.secrets:
            return ["The description names no header for a secret. If the API wants one, give it under 'headers'."]
        first, *others = dict.fromkeys(self.secrets)
        lines = ["No secret is written here. Export the variable, and uncomment:", "headers:", f"  {first}"]
        return lines + [f"The description also names {other}" for other in others]

    def why_withheld(self, header: str) -> str | None:
        """Why an agent is not to send a header that an operation lists."""
        return self.why_barred(header) or why_doubtful(header)

    def why_barred(self, header: str) -> str | None:
        """Why listing it in `pass_headers` is not to be suggested."""
        if not _HEADER.fullmatch(header):
            return "that is not a header's name"
        if _canonical(header) in (*self.headers, *CREDENTIAL_HEADERS):
            return "it carries a credential"
        return "the gateway drops or refuses it" if passes_unasked(_canonical(header)) is False else None


def why_doubtful(header: str) -> str | None:
    """Any name at all may choose an account, so only those that are known not to are beyond doubt."""
    if passes_unasked(header):
        return None
    words = words_of(header)
    if _AS_ANOTHER.search(words) or _WHO.search(words):
        return "it may act as another user or account"
    if _CREDENTIAL.search(words.removesuffix("idempotency key")) or _SECOND_FACTOR.search(words):
        return "it may carry a credential"
    return None if _HARMLESS.fullmatch(words) else "its name does not show that it is harmless"


def _canonical(header: str) -> str:
    """Servers that turn headers into variables take `X_Real_IP` for `X-Real-IP`."""
    return header.lower().translate(_LIKE_A_HYPHEN)


def security_of(documents: Documents, upstream: str) -> Security:
    security, root = Security(), documents.root
    prefix = upstream.upper().replace("-", "_")
    schemes = root["securityDefinitions"] if documents.is_swagger else root["components"]["securitySchemes"]
    try:
        definitions = [documents.followed(scheme) for _, scheme in documents.followed(schemes).entries()]
    except Unresolved as failure:
        definitions = []
        security.warnings.append(f"The security definitions are unknown, so check refuse_params: {failure}.")
    for scheme in definitions:
        kind = (scheme["scheme"].text or scheme["type"].text).lower()
        if kind == "apikey":
            _add_key(security, scheme, prefix)
        elif kind in ("bearer", "oauth2", "openidconnect"):
            security.secrets.append(f"Authorization: Bearer ${{{prefix}_TOKEN}}")
        elif kind == "basic":
            security.secrets.append(f"Authorization: Basic ${{{prefix}_BASIC}}")
        else:
            security.warnings.append(f'The security scheme "{kind[:50]}" is not one that a header can stand for.')
    return security


def _add_key(security: Security, scheme: Node, prefix: str) -> None:
    name, place = scheme["name"].text[:200], scheme["in"].text
    if place == "query" and name:
        if name not in security.refuse_params:
            security.refuse_params.append(name)
    elif place == "header" and _HEADER.fullmatch(name):
        security.headers.add(_canonical(name))
        if _AS_ANOTHER.search(words_of(name)) or _SECOND_FACTOR.search(words_of(name)):
            security.warnings.append(
                f"The header {name} stays refused: it acts as another user, or is a second factor."
            )
        else:
            security.secrets.append(f"{name}: ${{{prefix}_{re.sub(r'[.-]', '_', name).upper()}}}")
            if passes_unasked(name) is None:
                security.credential_header = security.credential_header or name
    else:
        security.warnings.append(f'The key "{name}" is in neither a header nor the query, so no agent can send it.')


def passes_unasked(header: str, policy: HeaderPolicy = _BY_DEFAULT) -> bool | None:
    """None if it would pass once it is listed in `pass_headers`."""
    try:
        return bool(policy.towards_upstream([(header, "")])[0])
    except Refusal as refusal:
        return None if refusal.reason is Reason.HEADER_REFUSED else False


def is_refused(name: str, policy: FieldPolicy, *, is_form: bool) -> bool:
    try:
        policy.check(Fields([(name, "")], is_form=is_form), may_authenticate=is_form)
    except Refusal:
        return True
    return False


def field_to_refuse(name: str, *, is_form: bool) -> str | None:
    """The entry for `refuse_params`, if the field may act as another user. A form's `a[b]` is refused as `a`."""
    if not _AS_ANOTHER.search(words_of(name)):
        return None
    return Node(name.lstrip("[").partition("[")[0].rstrip("]") if is_form else name, "").text or None
