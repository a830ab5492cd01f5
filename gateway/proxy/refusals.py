"""Refusals, shaped so that whichever part an SDK shows to a model says what happened and what to do."""

from typing import Any

import msgspec
from aiohttp import web

from gateway.core.reasons import Reason, Verdict
from gateway.gate.ticket import Ruling
from gateway.proxy.incoming import Site
from gateway.proxy.whole import WholeReply

# git sends its key only after a Basic challenge.
_CHALLENGES = [("WWW-Authenticate", 'Basic realm="Remit"'), ("WWW-Authenticate", 'Bearer realm="Remit"')]
_DO_NOT_RETRY = [("X-Should-Retry", "false"), ("Stripe-Should-Retry", "false")]


def of_ruling(ruling: Ruling, site: Site, *, error_is_object: bool = False) -> web.StreamResponse:
    decision, approval = ruling.decision, awaited_approval(ruling, site)
    return render(
        decision.reason, decision.detail, decision.verdict, ruling.id, approval, error_is_object=error_is_object
    )


def awaited_approval(ruling: Ruling, site: Site) -> dict[str, Any] | None:
    if ruling.decision.verdict is Verdict.STEP_UP and (asked := ruling.decision.approval):
        return {"id": asked.id, "url": site.approval_url(asked.id), "expires_at": asked.expires_at}
    return None


def render(
    reason: Reason,
    detail: str = "",
    verdict: Verdict = Verdict.DENY,
    decision_id: str | None = None,
    approval: dict[str, Any] | None = None,
    *,
    error_is_object: bool = False,
) -> web.StreamResponse:
    error, advice = reason.error, reason.advice
    if approval:
        error = f"{error}: {approval['url']}"
        advice = f"{advice} To wait for the answer: GET /_remit/approvals/{approval['id']}?wait=60"
    message = " ".join(filter(None, (f"Remit: {error}", "-", detail, advice)))
    body = {
        "error": {"message": message, "type": "remit_refusal", "code": reason} if error_is_object else error,
        "message": message,
        "errorMessages": [message],
        "reason": reason,
        "verdict": verdict,
        "decision_id": decision_id,
        **({"approval": approval} if approval else {}),
    }

    headers = [("Content-Type", "application/json"), ("Cache-Control", "no-store")]
    if decision_id:
        headers.append(("Remit-Decision", decision_id))
    if reason.status == 401:
        headers += _CHALLENGES
    headers += [("Retry-After", "1")] if reason.status == 503 else _DO_NOT_RETRY if reason.status < 500 else []
    # requests and httpx put the reason phrase in their exceptions, and nothing else of the reply.
    return WholeReply(reason.status, error, headers, msgspec.json.encode(body))
