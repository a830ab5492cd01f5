"""The paths under `/_remit/`, where an agent asks about itself."""

import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated
from uuid import UUID

import msgspec
from aiohttp import web
from msgspec.structs import replace

from gateway.core.http.json_body import read_json
from gateway.core.model import MAX_PURPOSE_LENGTH, MAX_SESSION_LIFE, ApprovalStatus, Effect, Surface, upstream_of
from gateway.core.reasons import Reason, Refusal, Verdict
from gateway.core.text import storable
from gateway.gate import self_service
from gateway.gate.gate import Gate
from gateway.gate.ticket import Ruling, Ticket
from gateway.proxy import refusals, uploads
from gateway.proxy.incoming import UUID_PATTERN, Incoming, Site, seconds_to_wait
from gateway.proxy.reading import is_one_of_a_slow_crowd
from gateway.store.approvals import Approval
from gateway.store.gate import Caller

NAME = "_remit"

_MAX_BODY = 65536
STOPPED_FOR_NOW = (Reason.AGENT_QUARANTINED, Reason.AGENT_SUSPENDED)
_WHAT_NEXT = {
    ApprovalStatus.PENDING: "Nobody has answered yet, and the call has not run. Ask again to go on waiting.",
    ApprovalStatus.APPROVED: "Approved. The call has not run: repeat it now, unchanged.",
    ApprovalStatus.SPENT: "The approval has been used. Repeating the call would ask for a new one.",
    ApprovalStatus.DENIED: "A human denied the call, and it did not run. Do not repeat it.",
    ApprovalStatus.EXPIRED: "The request expired, and the call did not run. Repeating it would ask again.",
    ApprovalStatus.VOID: "The request was cancelled when the agent was stopped. The call did not run.",
}


class _NewSession(msgspec.Struct, forbid_unknown_fields=True):
    purpose: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=MAX_PURPOSE_LENGTH)]
    ttl_seconds: Annotated[int, msgspec.Meta(ge=1, le=int(MAX_SESSION_LIFE.total_seconds()))] | None = None


# Reading comes before the gate, so that a malformed request is recorded; acting comes after it.
Action = Callable[[Gate, Ruling], Awaitable[web.StreamResponse]]
Reader = Callable[..., Awaitable[Action]]


@dataclass(frozen=True, slots=True)
class OwnPath:
    read: Reader
    ids: list[UUID]


def find(incoming: Incoming) -> OwnPath | None:
    asked = f"{incoming.request.method} {incoming.target.partition('?')[0].removesuffix('/')}"
    for pattern, reader in _PATHS:
        if found := pattern.fullmatch(asked):
            return OwnPath(reader, [UUID(text) for text in found.groups()])
    return None


async def handle(gate: Gate, incoming: Incoming, caller: Caller, path: OwnPath) -> web.StreamResponse:
    action = None
    try:
        if incoming.flaw:
            raise incoming.flaw
        call = replace(incoming.bare_call(Surface.GATEWAY), session_id=incoming.session_id())
        if is_one_of_a_slow_crowd(incoming):
            await gate.refuse_if_stopped(caller, call)
        action = await path.read(incoming, *path.ids)
    except Refusal as flaw:
        call = incoming.bare_call(Surface.GATEWAY, flaw=flaw)
    ruling = await gate.judge(Ticket(caller, call, incoming.connected))
    # A stopped agent may still give its credential up, or lifting the stop would bring that back to life.
    gives_up = path.read is _revoke_credential and ruling.decision.reason in STOPPED_FOR_NOW
    if action is None or not (ruling.decision.verdict is Verdict.ALLOW or gives_up):
        return refusals.of_ruling(ruling, incoming.site)
    return await action(gate, ruling)


async def _whoami(incoming: Incoming) -> Action:
    async def act(gate: Gate, ruling: Ruling) -> web.StreamResponse:
        facts = ruling.facts
        tools = [
            {
                "name": tool.name,
                "description": gate.catalogue.current.description(tool),
                "routes": [route.replace(" /", f" /{upstream_of(tool.name)}/", 1) for route in tool.routes],
                "effect": tool.effect,
                "needs_approval": tool.effect is Effect.IRREVERSIBLE,
            }
            for tool in self_service.callable_tools(gate, ruling)
        ]
        who = {
            "agent_id": facts.agent.id,
            "agent_key": facts.agent.key,
            "organization": ruling.caller.organization,
            "delegator": facts.delegator and facts.delegator.email,
            "credential": msgspec.structs.asdict(facts.credential),
            "session": facts.session and msgspec.structs.asdict(facts.session),
        }
        return _json({**who, "tools": tools})

    return act


async def _open_session(incoming: Incoming) -> Action:
    with ExitStack() as spool:
        body, _ = read_json((await uploads.read_whole(incoming.request, incoming.claim, _MAX_BODY, spool))[:] or b"{}")
    purpose, life = read_new_session(body)

    async def act(gate: Gate, ruling: Ruling) -> web.StreamResponse:
        return _json(await self_service.open_session(gate, ruling, purpose, life), status=201)

    return act


def read_new_session(body: object) -> tuple[str, timedelta | None]:
    """Its purpose and its life. Raises Refusal."""
    if isinstance(body, dict) and isinstance(body.get("purpose"), str):
        body["purpose"] = storable(body["purpose"])
    try:
        wanted = msgspec.convert(body, _NewSession)
    except msgspec.ValidationError, UnicodeError:
        raise Refusal(
            Reason.MALFORMED_REQUEST,
            f'Send {{"purpose": "up to {MAX_PURPOSE_LENGTH} characters"}}, and if you like "ttl_seconds", '
            f"up to {MAX_SESSION_LIFE.total_seconds():.0f}.",
        ) from None
    return wanted.purpose, timedelta(seconds=wanted.ttl_seconds) if wanted.ttl_seconds else None


async def _end_session(incoming: Incoming, session_id: UUID) -> Action:
    async def act(gate: Gate, ruling: Ruling) -> web.StreamResponse:
        return _json(await self_service.end_session(gate, ruling, session_id))

    return act


async def _revoke_credential(incoming: Incoming) -> Action:
    async def act(gate: Gate, ruling: Ruling) -> web.StreamResponse:
        await self_service.revoke_own_credential(gate, ruling)
        return _json({"prefix": ruling.facts.credential.prefix, "revoked": True})

    return act


async def _approval(incoming: Incoming, approval_id: UUID) -> Action:
    seconds = seconds_to_wait(incoming.request.query.get("wait", "0"), "wait")

    async def act(gate: Gate, ruling: Ruling) -> web.StreamResponse:
        approval = await self_service.await_approval(gate, ruling, approval_id, seconds, incoming.connected)
        return _json(approval_status(approval, incoming.site))

    return act


def approval_status(approval: Approval, site: Site) -> dict[str, object]:
    return {
        "id": approval.id,
        "status": approval.status,
        "message": _WHAT_NEXT[approval.status],
        "note": approval.note,
        "url": site.approval_url(approval.id),
        "expires_at": approval.expires_at,
    }


def _json(value: object, status: int = 200) -> web.StreamResponse:
    body = msgspec.json.encode(value)
    return web.Response(
        status=status, body=body, content_type="application/json", headers={"Cache-Control": "no-store"}
    )


_PATHS: list[tuple[re.Pattern[str], Reader]] = [
    (re.compile("GET /whoami"), _whoami),
    (re.compile("POST /sessions"), _open_session),
    (re.compile(f"DELETE /sessions/({UUID_PATTERN})"), _end_session),
    (re.compile("DELETE /credential"), _revoke_credential),
    (re.compile(f"GET /approvals/({UUID_PATTERN})"), _approval),
]
