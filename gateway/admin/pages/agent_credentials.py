"""An agent's credentials, launcher keys and sessions."""

from datetime import timedelta
from typing import Annotated
from uuid import UUID

from aiohttp import web
from pydantic import Field

from gateway.admin.pages.agent_frame import agent_of, path_of, render
from gateway.admin.pages.forms import back_to, is_sure, once, second_step
from gateway.admin.pages.visit import Visit, redirect, signed_in
from gateway.admin.values import Purpose
from gateway.catalogue.model import McpUpstream
from gateway.control import credentials, launchers
from gateway.control.actor import Actor
from gateway.control.credentials import MintedCredential
from gateway.control.errors import Declined
from gateway.control.sign_in import MAX_KEY_LIFE, IssuedKey
from gateway.core import client_configuration
from gateway.core.model import MAX_CREDENTIAL_LIFE, CredentialKind, upstream_of

routes = web.RouteTableDef()

_Hours = Annotated[int, Field(ge=1, le=MAX_CREDENTIAL_LIFE // timedelta(hours=1))]
_Days = Annotated[int, Field(ge=1, le=MAX_KEY_LIFE.days)]


async def _credentials(
    visit: Visit, actor: Actor, declined: Declined | None = None, minted: MintedCredential | None = None
) -> web.Response:
    agent = await agent_of(visit, actor)
    found = await credentials.list_all(actor, agent.agent_key, visit.window())
    urls = dict(_address(visit, actor, name, minted.kind) for name in map(upstream_of, agent.tools)) if minted else {}
    clients = client_configuration.for_every_client(visit.context.agents_url, agent.agent_key)
    shown = {"found": found, "minted": minted, "urls": urls, "clients": clients}
    return await render(visit, actor, agent, "agent_credentials.html", declined, **shown)


def _address(visit: Visit, actor: Actor, name: str, kind: CredentialKind) -> tuple[str, str]:
    """With its label."""
    upstream = actor.control.catalogue.current.upstream(actor.organization.name, name)
    if kind == CredentialKind.MCP or isinstance(upstream, McpUpstream):
        return f"MCP URL for {name}", f"{visit.context.agents_url}/mcp/{name}"
    return f"Base URL for {name}", f"{visit.context.agents_url}/{name}"


@routes.get("/agents/{agent}/credentials")
@signed_in
async def list_credentials(visit: Visit, actor: Actor) -> web.Response:
    return await _credentials(visit, actor)


@routes.post("/agents/{agent}/credentials")
@signed_in
@back_to(_credentials)
async def mint_or_rotate(visit: Visit, actor: Actor) -> web.Response:
    """Both answer at the list's own address, because a secret that is shown once cannot follow a redirect."""
    agent = await agent_of(visit, actor)
    if "rotate" in visit.form:
        consequence = "The old secret stops at once. Its sessions and approvals carry over to the new one."
        if not is_sure(visit):
            return second_step(
                visit,
                f"Rotate this credential of {agent.agent_key}?",
                consequence,
                "Rotate",
                path_of(agent, "credentials"),
            )
        minted = await credentials.rotate(once(visit, actor), agent.agent_key, visit.field("rotate", UUID), timedelta())
    else:
        life, writes = timedelta(hours=visit.field("hours", _Hours)), "writes" in visit.form
        purpose = visit.field("purpose", Purpose) if visit.form.get("purpose") else None
        minted = await credentials.mint(
            once(visit, actor), agent.agent_key, CredentialKind.WORKLOAD, writes, life, purpose
        )
    return await _credentials(visit, actor, minted=minted)


@routes.post("/agents/{agent}/credentials/{id}/revoke")
@signed_in
async def revoke_credential(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    back, consequence = path_of(agent, "credentials"), "It stops at once, for good, and its sessions end."
    if not is_sure(visit):
        return second_step(visit, f"Revoke this credential of {agent.agent_key}?", consequence, "Revoke", back)
    await credentials.revoke(actor, agent.agent_key, visit.in_path("id"))
    return redirect(back, "The credential is revoked.")


async def _launcher_keys(
    visit: Visit, actor: Actor, declined: Declined | None = None, issued: IssuedKey | None = None
) -> web.Response:
    agent = await agent_of(visit, actor)
    found = await launchers.list_all(actor, agent.agent_key, visit.window())
    return await render(visit, actor, agent, "agent_launcher_keys.html", declined, found=found, issued=issued)


@routes.get("/agents/{agent}/launcher-keys")
@signed_in
async def list_launcher_keys(visit: Visit, actor: Actor) -> web.Response:
    return await _launcher_keys(visit, actor)


@routes.post("/agents/{agent}/launcher-keys")
@signed_in
@back_to(_launcher_keys)
async def create_launcher_key(visit: Visit, actor: Actor) -> web.Response:
    key = (await agent_of(visit, actor)).agent_key
    days, writes = visit.field("days", _Days), "writes" in visit.form
    about = f"Create a {days}-day key that mints credentials for {key}, with writes {'on' if writes else 'off'}."
    issued = await launchers.create(await visit.proving(once(visit, actor), about), key, writes, timedelta(days=days))
    return await _launcher_keys(visit, actor, issued=issued)


@routes.post("/agents/{agent}/launcher-keys/{id}/revoke")
@signed_in
async def revoke_launcher_key(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    back, consequence = path_of(agent, "launcher-keys"), "It stops for good, and so do the credentials that it minted."
    if not is_sure(visit):
        return second_step(visit, f"Revoke this launcher key of {agent.agent_key}?", consequence, "Revoke", back)
    await launchers.revoke(actor, agent.agent_key, visit.in_path("id"))
    return redirect(back, "The launcher key is revoked.")


@routes.get("/agents/{agent}/sessions")
@signed_in
async def list_sessions(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    found = await credentials.list_sessions(actor, agent.agent_key, visit.window())
    return await render(visit, actor, agent, "agent_sessions.html", None, found=found)


@routes.post("/agents/{agent}/sessions/{id}/end")
@signed_in
async def end_session(visit: Visit, actor: Actor) -> web.Response:
    agent = await agent_of(visit, actor)
    await credentials.end_session(actor, agent.agent_key, visit.in_path("id"))
    return redirect(path_of(agent, "sessions"), "The session is ended.")
