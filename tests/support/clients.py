"""A person at the API and an agent at the gateway, each using only what a real one could."""

import asyncio
import json
import secrets
from dataclasses import dataclass

from multidict import CIMultiDictProxy
from yarl import URL

PASSWORD = "correct horse battery"
PRESENCE = {"password": PASSWORD}
TOOLS = ["crm_list_contacts", "crm_get_contact", "crm_update_contact", "crm_delete_contact", "crm_refund", "crm_upload"]
DELEGATION = ["crm:read", "crm:write", "billing:refund"]


@dataclass
class Reply:
    status: int
    phrase: str
    headers: CIMultiDictProxy
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        """(status, reason), to compare in one go."""
        return self.status, self.json.get("reason")

    @property
    def decision_id(self):
        return self.headers["Remit-Decision"]

    def ok(self):
        assert 200 <= self.status < 300, (self.status, self.body)
        return self.json


class Client:
    def __init__(self, http, base_url, token):
        self.http = http
        self.base_url = base_url
        self.token = token

    def open(self, method, path, headers=(), **options):
        """For a reply that is to be read bit by bit. The path is sent exactly as written."""
        headers = list(headers.items() if isinstance(headers, dict) else headers)
        if self.token:
            headers.append(("Authorization", f"Bearer {self.token}"))
        url = URL(self.base_url + path, encoded=True)
        return self.http.request(method, url, headers=headers, allow_redirects=False, **options)

    async def request(self, method, path, json=None, **options):
        async with self.open(method, path, json=json, **options) as reply:
            return Reply(reply.status, reply.reason, reply.headers, await reply.read())

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, json=None, **options):
        return await self.request("POST", path, json, **options)

    async def put(self, path, json=None, **options):
        return await self.request("PUT", path, json, **options)

    async def patch(self, path, json=None, **options):
        return await self.request("PATCH", path, json, **options)

    async def delete(self, path, **options):
        return await self.request("DELETE", path, **options)


class Agent(Client):
    """One credential of an agent. `path` is the agent's own in the admin API."""

    def __init__(self, http, agents_url, record, credential):
        super().__init__(http, agents_url, credential["token"])
        self.id, self.key, self.credential = record["id"], record["agent_key"], credential
        self.path = f"/agents/{self.key}"

    def through(self, node):
        """The same credential, at another gateway."""
        return Agent(node.http, node.agents_url, {"id": self.id, "agent_key": self.key}, self.credential)


class Person(Client):
    def __init__(self, http, admin_url, agents_url, token, id=None, email=None, role=None):
        super().__init__(http, f"{admin_url}/api/v1", token)
        self.admin_url, self.agents_url = admin_url, agents_url
        self.id, self.email, self.role = id, email, role

    def holding(self, token):
        """Someone else, with this bearer or none."""
        return Person(self.http, self.admin_url, self.agents_url, token)

    async def present(self, method, path, json=None):
        return await self.request(method, path, {**(json or {}), "presence": PRESENCE})

    async def add_person(self, *permissions):
        """Someone new, signed in, with a role of their own that holds these permissions."""
        role = f"role-{secrets.token_hex(4)}"
        email = f"{role}@example.com"
        (await self.present("POST", "/roles", {"name": role, "permissions": list(permissions)})).ok()
        added = (await self.present("POST", "/users", {"email": email, "role": role, "password": PASSWORD})).ok()
        token = (await self.holding(None).post("/tokens", {"email": email, "password": PASSWORD})).ok()["token"]
        return Person(self.http, self.admin_url, self.agents_url, token, added["id"], email, role)

    async def agent(self, tools=TOOLS, delegation=DELEGATION, key=None, **minting):
        wanted = {"agent_key": key or f"bot-{secrets.token_hex(4)}", "tools": tools, "delegation": delegation}
        return await self.mint((await self.present("POST", "/agents", wanted)).ok(), **minting)

    async def mint(self, agent, **options):
        """`purpose=None` opens no session."""
        record = agent if isinstance(agent, dict) else {"id": agent.id, "agent_key": agent.key}
        wanted = {"writes_enabled": True, "purpose": "testing", **options}
        credential = (await self.post(f"/agents/{record['id']}/credentials", wanted)).ok()
        return Agent(self.http, self.agents_url, record, credential)

    async def approve(self, step_up):
        return (await self.present("POST", f"/approvals/{step_up.json['approval']['id']}/approve")).ok()

    async def decision(self, reply):
        return (await self.get(f"/decisions/{reply.headers['Remit-Decision']}")).ok()

    async def outcome(self, reply):
        """Waits for it: an outcome is written a moment after the reply."""

        async def look():
            return (await self.decision(reply))["outcome"]

        return await eventually(look)


async def eventually(look, seconds=15):
    """The first true value that the async function `look` gives."""
    async with asyncio.timeout(seconds):
        while not (found := await look()):
            await asyncio.sleep(0.02)
    return found
