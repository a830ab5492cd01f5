"""Approvals."""

from typing import Annotated
from uuid import UUID

from pydantic import Field

from gateway.admin.api.agents import Note
from gateway.admin.api.endpoint import Body, Endpoints, Listing
from gateway.admin.values import AgentRef, Resource, ToolName
from gateway.control import approvals
from gateway.control.actor import Actor
from gateway.control.approvals import ApprovalInFull, Granted
from gateway.control.ceremonies import Challenge
from gateway.core.model import ApprovalStatus
from gateway.store.approvals import Approval
from gateway.store.rows import Page

api = Endpoints()


class ApprovalAhead(Body):
    tool: ToolName
    resource: Resource


class ToApprove(Body):
    ids: Annotated[list[UUID], Field(min_length=1, max_length=approvals.MOST_AT_ONCE)]


class Several(ToApprove, Note):
    pass


class ApprovalListing(Listing):
    status: ApprovalStatus | None = None


@api.add("POST /agents/{agent}/approvals", 201)
async def approve_ahead(actor: Actor, agent: AgentRef, body: ApprovalAhead) -> Granted:
    """Approve, for five minutes, one call to a tool on a resource.

    Needs an approver, and presence.
    """
    return await approvals.issue_ahead(actor, agent, body.tool, body.resource)


@api.add("GET /approvals")
async def list_approvals(actor: Actor, query: ApprovalListing) -> Page[Approval]:
    """List your agents' approvals, and those that you could answer."""
    return await approvals.list_all(actor, query.window, query.status)


@api.add("GET /approvals/{id}")
async def show_approval(actor: Actor, id: UUID) -> ApprovalInFull:
    """Show an approval with the request that it is for."""
    return await approvals.show(actor, id)


@api.add("GET /approvals/{id}/body")
async def download_body(actor: Actor, id: UUID) -> bytes:
    """Download the body of the request, byte for byte."""
    return await approvals.body(actor, id)


@api.add("POST /approvals/{id}/approve")
async def approve(actor: Actor, id: UUID, body: Note) -> Granted:
    """Let the call through once.

    Needs an approver, and presence.
    """
    return (await approvals.approve(actor, [id], body.note))[0]


@api.add("POST /approvals/approve")
async def approve_several(actor: Actor, body: Several) -> Page[Granted]:
    """Approve all of these or none, on one proof.

    Needs an approver, and presence.
    """
    return Page(await approvals.approve(actor, body.ids, body.note), None)


@api.add("POST /approvals/challenge", 201)
async def challenge_for_approvals(actor: Actor, body: ToApprove) -> Challenge:
    """Get a challenge for a passkey that commits to these calls' digests."""
    return await approvals.challenge(actor, body.ids)


@api.add("POST /approvals/{id}/deny")
async def deny(actor: Actor, id: UUID, body: Note) -> Approval:
    """Deny the call for ten minutes; the agent gets the note."""
    return (await approvals.deny(actor, [id], body.note))[0]
