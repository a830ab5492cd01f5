"""Every verdict, and every reason for one with its status and its wording for a model."""

from enum import StrEnum
from typing import Self


class Verdict(StrEnum):
    """In rising order of severity."""

    ALLOW = "allow"
    STEP_UP = "step_up"
    DENY = "deny"
    QUARANTINE = "quarantine"
    REVOKE = "revoke"


SEVERITY = {verdict: rank for rank, verdict in enumerate(Verdict)}

_TELL = "Stop and tell the person you work for."
_NO_DETOUR = "Do not retry or look for another way. Tell the person you work for what you needed."
_NEW_CREDENTIAL = "Ask the person you work for to mint a new credential."
_NEW_SESSION = 'Open one with POST /_remit/sessions {"purpose": "what this run is for"}, then repeat the call.'
_RESEND = "Nothing was sent. Mend the request and send it again."


class Reason(StrEnum):
    """A stable code, with the HTTP status, what happened, and what to do next."""

    status: int
    error: str
    advice: str

    def __new__(cls, code: str, status: int = 0, error: str = "", advice: str = "") -> Self:
        reason = str.__new__(cls, code)
        reason._value_, reason.status, reason.error, reason.advice = code, status, error, advice
        return reason

    # fmt: off
    ALLOWED = "allowed", 200, "allowed", ""

    # Identity
    UNAUTHENTICATED = ("unauthenticated", 401, "no valid Remit credential",
        "Send your Remit credential as 'Authorization: Bearer <credential>'.")
    CREDENTIAL_EXPIRED = "credential_expired", 401, "this credential has expired", _NEW_CREDENTIAL
    CREDENTIAL_REVOKED = "credential_revoked", 401, "this credential was revoked", _NEW_CREDENTIAL
    WRONG_SURFACE = ("wrong_surface", 403, "this credential is for another protocol",
        "Use a twa_ credential, or trm_api_ for HTTP and trm_mk_ for MCP.")
    AGENT_REVOKED = "agent_revoked", 401, "this agent was revoked for good", _TELL
    AGENT_SUSPENDED = "agent_suspended", 403, "this agent is suspended", _TELL
    AGENT_QUARANTINED = ("agent_quarantined", 403, "this agent is in quarantine",
        f"No call will pass until an operator lifts the quarantine. {_TELL}")
    DELEGATOR_GONE = ("delegator_gone", 401, "the person this agent worked for has left",
        "The agent is now revoked. Stop working.")

    # The request's form
    MALFORMED_REQUEST = "malformed_request", 400, "the request is malformed", _RESEND
    AMBIGUOUS_REQUEST = "ambiguous_request", 400, "the request could be read in two ways", _RESEND
    HEADER_REFUSED = ("header_refused", 400, "a header is not allowed for this upstream",
        "Send the call without it, or ask an operator to list it in pass_headers or drop_headers.")
    PARAM_REFUSED = ("param_refused", 400, "a field is not allowed for this upstream",
        "Send the call without it.")
    TOO_LARGE = "too_large", 413, "the request is too large", "Nothing was sent. Send less in one call."
    TOO_SLOW = "too_slow", 408, "the request arrived too slowly", "Nothing was sent. Send it again, without pauses."
    ROUND_INVALID = ("round_invalid", 400, "the requestState cannot be used for this call",
        "It is unknown, used, expired or for another call. Nothing was sent. Start the call again without it.")

    # 1: declared
    TOOL_UNDECLARED = ("tool_undeclared", 403, "this call is not among the agent's declared tools",
        f"The agent is now in quarantine until an operator lifts it. {_TELL}")
    TOOL_WITHDRAWN = ("tool_withdrawn", 403, "this tool is no longer available to the agent",
        "Do not call it again. GET /_remit/whoami lists what you may call.")
    ROUTE_REFUSED = "route_refused", 403, "this route is closed to the agent", _NO_DETOUR
    UNKNOWN_UPSTREAM = ("unknown_upstream", 404, "no upstream is served at this path",
        "A path begins with an upstream's name. GET /_remit/whoami lists what you may call.")

    # 2: enabled
    TOOL_DISABLED = "tool_disabled", 403, "this tool is switched off for the agent", _NO_DETOUR

    # 3: session
    SESSION_FOREIGN = ("session_foreign", 403, "the session named is not this agent's",
        f"The agent is now in quarantine until an operator lifts it. {_TELL}")
    SESSION_REQUIRED = "session_required", 403, "this credential has no session", _NEW_SESSION
    SESSION_ENDED = ("session_ended", 403, "the session was ended",
        f"If you did not end it yourself, someone wants this run to stop. For a new run: {_NEW_SESSION}")
    SESSION_EXPIRED = "session_expired", 403, "the session has expired", _NEW_SESSION

    # 4: authority
    NOT_DELEGATED = "not_delegated", 403, "this tool's permission was not delegated to the agent", _NO_DETOUR
    DELEGATOR_LACKS_PERMISSION = ("delegator_lacks_permission", 403,
        "the person this agent works for does not hold this tool's permission", _NO_DETOUR)
    WRITES_OFF = ("writes_off", 403, "writes are off for this credential",
        "You can only read. To change anything, ask the person you work for for a credential with writes on.")

    # Rules
    RULE = "rule", 403, "a rule of this tool forbids the call", _NO_DETOUR
    RULE_ERROR = ("rule_error", 403, "a rule of this tool could not be applied to the call",
        "Nothing was sent. Mend the arguments if you can; if not, tell the person you work for.")
    RATE_LIMITED = ("rate_limited", 429, "this tool has been called as often as its limit allows",
        "Nothing was sent. Wait before you call it again, and do not look for another way.")

    # 5: presence
    APPROVAL_REQUIRED = ("approval_required", 428, "a human must approve this call",
        "Nothing has run. Show the link to the person you work for. Once they approve, repeat exactly the "
        "same call within five minutes.")
    APPROVAL_DENIED = ("approval_denied", 403, "a human denied this call",
        "It did not run. Do not repeat it or look for another way to the same end.")
    APPROVAL_INVALID = ("approval_invalid", 403, "the approval cannot be used for this call",
        "The call did not run. If it is still needed, send it again, without Remit-Approval, to ask anew.")
    TOO_MANY_APPROVALS = ("too_many_approvals", 429, "too many of this agent's calls wait for a human",
        "Nothing has run. Wait until some are answered, then repeat the call.")
    STORED_REQUESTS_FULL = ("stored_requests_full", 429, "the requests kept for approvers take too much room",
        "Nothing has run, and nobody was asked. Room returns as requests become 30 days old. Send a smaller call, "
        "or tell the person you work for.")

    # The gateway's own trouble
    CHECK_FAILED = "check_failed", 403, "a check could not be completed", f"Nothing was sent. {_TELL}"
    CANNOT_DECIDE = ("cannot_decide", 503, "the gateway cannot decide right now",
        "Nothing was sent. Try again in a few seconds.")
    OVERLOADED = ("overloaded", 503, "the gateway has no room for this call now",
        "Nothing was sent. Try again in a few seconds, with fewer calls at once.")

    # After an allow
    UPSTREAM_UNREACHABLE = ("upstream_unreachable", 502, "the upstream could not be reached",
        "Nothing was sent. Try again later.")
    UPSTREAM_FAILED = ("upstream_failed", 502, "the upstream broke off before it answered",
        "This call only reads, so it is safe to try again.")
    UPSTREAM_TIMEOUT = ("upstream_timeout", 504, "the upstream did not answer in time",
        "This call only reads, so it is safe to try again.")
    OUTCOME_UNKNOWN = ("outcome_unknown", 424, "the call was sent, but no answer came",
        "It may or may not have run. Do not repeat it before you have checked, with a read, what happened.")

    # The agent's own paths, under /_remit/
    NOT_FOUND = "not_found", 404, "there is no such thing for this agent", "Check the path and the id."
    TOO_MANY_SESSIONS = ("too_many_sessions", 429, "this credential has too many live sessions",
        "End one with DELETE /_remit/sessions/{id}, or go on using one that is open.")
    # fmt: on


NEW_JWT = "Get a new token from your identity provider."
# Nobody can mint a credential for a personal agent, or register another in its place.
ADVICE_FOR_A_JWT = {
    Reason.CREDENTIAL_EXPIRED: NEW_JWT,
    Reason.CREDENTIAL_REVOKED: NEW_JWT,
    Reason.AGENT_REVOKED: (
        f"No new token will help, and reactivating a person does not restore their personal agent. {_TELL} "
        "They can register an ordinary agent, or have an admin or the directory remove them and add them anew."
    ),
    Reason.WRITES_OFF: "You can only read. An operator can turn writes on for personal agents; then get a new token.",
}


class Refusal(Exception):
    """A request goes no further. `detail` is one sentence that names the cause."""

    def __init__(self, reason: Reason, detail: str = "", advice: str | None = None) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail
        self.advice = reason.advice if advice is None else advice


def ambiguous(detail: str) -> Refusal:
    return Refusal(Reason.AMBIGUOUS_REQUEST, detail)
