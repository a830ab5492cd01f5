"""Refusals in MCP's terms: a result that a model gets to read wherever there can be one, else a JSON-RPC error."""

from typing import Any

from gateway.core.mcp import wire
from gateway.core.mcp.messages import ProtocolError
from gateway.core.mcp.wire import Code, Envelope
from gateway.core.reasons import ADVICE_FOR_A_JWT, Reason, Refusal, Verdict
from gateway.gate.ticket import Ruling
from gateway.proxy.incoming import Site
from gateway.proxy.refusals import awaited_approval

DECISION = "remit/decision"

_IN_MCP_TERMS = {
    "GET /_remit/whoami": "tools/list",
    'POST /_remit/sessions {"purpose": "what this run is for"}': "the tool remit_open_session",
    "A path begins": "A tool's name begins",
    ", without Remit-Approval,": "",
}


class WithStatus(Envelope):
    """An error that is not sent with HTTP 200."""

    status: int = 200


def of_ruling(ruling: Ruling, site: Site, method: str | None, flaw: Refusal | None = None) -> Envelope:
    decision = ruling.decision
    advice = ADVICE_FOR_A_JWT.get(decision.reason) if ruling.caller.showed_jwt else None
    refusal = flaw if flaw and flaw.reason is decision.reason else Refusal(decision.reason, decision.detail, advice)
    return render(refusal, method, decision.verdict, ruling.id, awaited_approval(ruling, site))


def render(
    refusal: Refusal,
    method: str | None,
    verdict: Verdict = Verdict.DENY,
    decision_id: str | None = None,
    approval: dict[str, Any] | None = None,
) -> Envelope:
    """`method` is None for a message that is no request, or could not be read."""
    reason = refusal.reason
    text = _text(refusal, approval)
    decided = {"reason": reason, "verdict": verdict, "decision_id": decision_id}
    meta = {DECISION: decided | ({"approval": approval} if approval else {})}
    # After an allow the model must hear what became of the call, even if its credential has died meanwhile.
    if verdict is not Verdict.ALLOW and (reason.status == 401 or reason is Reason.WRONG_SURFACE):
        return _error(401, 401, text, meta)
    if isinstance(refusal, ProtocolError):
        return _error(refusal.status, refusal.code, text, meta | refusal.data)
    if method is None:
        return _error(reason.status, Code.INVALID_REQUEST if reason.status == 400 else reason.status, text, meta)
    if reason is Reason.ROUND_INVALID:
        return wire.error(Code.INVALID_PARAMS, text, meta)
    if method == wire.CALL_TOOL:
        # Never `structuredContent`: some clients would hold it to the tool's output schema.
        return wire.result(content=[{"type": "text", "text": text}], isError=True, _meta=meta)
    return wire.error(reason.status, text, meta)


def _error(status: int, code: int, text: str, data: object) -> Envelope:
    return WithStatus("2.0", error=wire.error(code, text, data).error, status=status)


def _text(refusal: Refusal, approval: dict[str, Any] | None) -> str:
    error, advice = refusal.reason.error, refusal.advice
    for over_http, over_mcp in _IN_MCP_TERMS.items():
        advice = advice.replace(over_http, over_mcp)
    if approval:
        error = f"{error}: {approval['url']}"
        advice = f'{advice} To wait for the answer, call remit_wait_for_approval with approval_id "{approval["id"]}".'
    return " ".join(filter(None, (f"Remit: {error}", "-", refusal.detail, advice)))
