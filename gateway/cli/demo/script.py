"""The scripted agent. It knows the gateway only by its public paths, as any agent would."""

import asyncio
import json
from typing import Any

import aiohttp
import typer

_AGENT = "support-bot"
_PAUSE_SECONDS = 0.7
_REFUND = {"charge": "ch_1042", "amount": 4900}


async def play(agents_url: str, admin_url: str, admin_token: str, password: str) -> None:
    async with _client(f"{admin_url}/api/v1/", admin_token, raise_for_status=True) as admin:
        credential = await _hire(admin, password)
    async with _client(f"{agents_url}/", credential) as agent:
        await _step("1. It looks up a customer, with a tool that it declared and a permission that it was given.")
        await _call(agent, "GET", "crm/contacts/7")

        await _step("2. It tries to rename the customer. It declared that tool, but you never delegated crm:write.")
        await _call(agent, "PATCH", "crm/contacts/7", {"name": "Someone Else Ltd"})

        await _step("3. It asks for a refund. That cannot be undone, so a human must approve it.")
        await _refund(agent)

        await _step("4. It reaches for an export of all customers, a tool that it never declared.")
        await _call(agent, "GET", "crm/export")

        await _step("5. In quarantine, even the look-up of step 1 is refused.")
        await _call(agent, "GET", "crm/contacts/7")


async def _hire(admin: aiohttp.ClientSession, password: str) -> str:
    registration = {
        "agent_key": _AGENT,
        "tools": ["crm_get_contact", "crm_update_contact", "crm_refund"],
        "delegation": ["crm:read", "billing:refund"],
        "presence": {"password": password},
    }
    (await admin.post("agents", json=registration)).release()
    wanted = {"writes_enabled": True, "purpose": "Refund a customer who was charged twice"}
    minted = await (await admin.post(f"agents/{_AGENT}/credentials", json=wanted)).json()
    typer.echo(f"\nThe agent {_AGENT} works for you. It holds a Remit credential, and never the CRM's secret.")
    return str(minted["token"])


async def _refund(agent: aiohttp.ClientSession) -> None:
    approval = (await _call(agent, "POST", "crm/refunds", _REFUND))["approval"]
    typer.secho(f"\n   Approve or deny it here: {approval['url']}\n", bold=True)
    status = "pending"
    while status == "pending":
        async with agent.get(f"_remit/approvals/{approval['id']}?wait=60") as reply:
            status = (await reply.json()).get("status", "pending" if reply.status == 503 else "void")
    if status in ("approved", "denied"):
        typer.echo(f"   You {status} it. The agent repeats the same call.")
        await _call(agent, "POST", "crm/refunds", _REFUND)
    else:
        typer.echo(f"   The request is {status}, so the refund did not run.")


async def _call(agent: aiohttp.ClientSession, method: str, path: str, body: object = None) -> Any:
    async with agent.request(method, path, json=body) as reply:
        answer = await reply.json()
    typer.echo(f"   {method} /{path} {json.dumps(body) if body else ''}".rstrip())
    if reply.ok:
        typer.secho(f"   {reply.status} allow: {json.dumps(answer)}", fg="green")
    else:
        colour = "yellow" if answer["verdict"] == "step_up" else "red"
        typer.secho(f"   {reply.status} {answer['verdict']}: {answer['reason']}", fg=colour)
    return answer


async def _step(text: str) -> None:
    await asyncio.sleep(_PAUSE_SECONDS)
    typer.echo(f"\n{text}")


def _client(base_url: str, token: str, raise_for_status: bool = False) -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {token}"}
    return aiohttp.ClientSession(base_url, headers=headers, raise_for_status=raise_for_status)
