"""Every endpoint, with a valid request and the status that each kind of caller gets."""

import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.authenticator import Passkey
from tests.support.clients import DELEGATION, PASSWORD, TOOLS
from tests.support.command_line import VERIFIER, code_by_password
from tests.support.definitions import TOOL, definition, offer
from tests.support.signals import plant_signal

# fmt: off
CALLERS =       "nobody", "credential", "launcher", "member", "owner", "operator", "admin", "other_admin"
OK = "ok"  # the endpoint's own status of success
ANYONE =        OK,       OK,           OK,         OK,       OK,      OK,         OK,      OK
PEOPLE =        401,      401,          401,        OK,       OK,      OK,         OK,      OK
MANAGERS =      401,      401,          401,        403,      403,     403,        OK,      OK
OUR_MANAGERS =  401,      401,          401,        403,      403,     403,        OK,      404
DIRECTORY =     401,      401,          401,        403,      403,     OK,         OK,      OK
OUR_DIRECTORY = 401,      401,          401,        403,      403,     OK,         OK,      404
KEEPERS =       401,      401,          401,        404,      OK,      OK,         OK,      404
MINTERS =       401,      401,          OK,         404,      OK,      OK,         OK,      404
OPERATORS =     401,      401,          401,        404,      403,     OK,         OK,      404
OWN_OR_ADMIN =  401,      401,          401,        404,      OK,      404,        OK,      404
APPROVERS =     401,      401,          401,        404,      OK,      403,        OK,      404
ADMINS_OWN =    401,      401,          401,        404,      404,     404,        OK,      404
UNSIGNED =      401,      401,          401,        403,      403,     403,        403,     403
# fmt: on


@dataclass
class Row:
    statuses: tuple
    body: dict | Callable | None = None  # or a function of the scene
    widens: bool = False  # with this body, and so needs presence
    after: tuple = ()  # what the owner first does to the agent


def fresh():
    return f"new-{secrets.token_hex(4)}"


def spec(key, **changes):
    return {"agent_key": key, "tools": TOOLS, "delegation": DELEGATION, **changes}


SUSPENDING = "PATCH", "", {"status": "suspended"}
DISABLING = "PATCH", "/tools/crm_refund", {"disabled": True}
SCHEDULING = "PUT", "/schedule", {"schedule": "Mon-Fri 08:00-18:00 UTC"}
QUARANTINING = "POST", "/quarantine"

TABLE = {
    "POST /tokens": Row(ANYONE, lambda scene: {"email": scene.owner.email, "password": PASSWORD}),
    "POST /tokens/exchange": Row(ANYONE, lambda scene: {"code": scene.code, "verifier": VERIFIER}),
    "GET /tokens": Row(PEOPLE),
    "DELETE /tokens/{id}": Row(OWN_OR_ADMIN),
    "GET /me": Row(PEOPLE),
    "PUT /me/password": Row(PEOPLE, {"password": PASSWORD}, widens=True),
    "POST /me/challenge": Row(PEOPLE),
    "POST /me/passkeys/challenge": Row(PEOPLE),
    # No one body is valid for every caller. tests/passkeys has those that succeed.
    "POST /me/passkeys": Row(UNSIGNED, {"name": "Phone", "statement": "", "credential": {}}, widens=True),
    "GET /me/passkeys": Row(PEOPLE),
    "DELETE /me/passkeys/{id}": Row(ADMINS_OWN),
    "POST /users/{id}/passkeys/reset": Row(OUR_MANAGERS, widens=True),
    "PATCH /organization": Row(MANAGERS, {"require_passkeys": False}),
    "POST /roles": Row(MANAGERS, lambda _: {"name": fresh(), "permissions": []}, widens=True),
    "GET /roles": Row(MANAGERS),
    "PATCH /roles/{name}": Row(OUR_MANAGERS, {"permissions": ["crm:read"]}, widens=True),
    "POST /users": Row(MANAGERS, lambda _: {"email": f"{fresh()}@example.com", "role": "member"}, widens=True),
    "GET /users": Row(DIRECTORY),
    "GET /users/{id}": Row(OUR_DIRECTORY),
    "PATCH /users/{id}": Row(OUR_MANAGERS, {"role": "admin"}, widens=True),
    "DELETE /users/{id}": Row(OUR_MANAGERS),
    "POST /users/{id}/invitation": Row(OUR_MANAGERS, widens=True),
    "POST /directory-tokens": Row(MANAGERS, widens=True),
    "GET /directory-tokens": Row(MANAGERS),
    "DELETE /directory-tokens/{id}": Row(OUR_MANAGERS),
    "GET /tools": Row(PEOPLE),
    "POST /agents": Row(PEOPLE, lambda _: {"agent_key": fresh()}, widens=True),
    "PUT /agents": Row(PEOPLE, lambda _: {"agents": [spec(fresh(), tools=[])]}, widens=True),
    "GET /agents": Row(PEOPLE),
    "GET /agents/{agent}": Row(KEEPERS),
    "PATCH /agents/{agent}": Row(KEEPERS, {"status": "active"}, widens=True, after=SUSPENDING),
    "DELETE /agents/{agent}": Row(KEEPERS),
    "PUT /agents/{agent}/delegation": Row(KEEPERS, {"delegation": ["files:read"]}, widens=True),
    "PUT /agents/{agent}/tools": Row(KEEPERS, {"tools": ["crm_export"]}, widens=True),
    "PATCH /agents/{agent}/tools/{tool}": Row(KEEPERS, {"disabled": False}, widens=True, after=DISABLING),
    "PATCH /agents/{agent}/owner": Row(OPERATORS, lambda scene: {"owner_user_id": scene.heir.id}, widens=True),
    "PUT /agents/{agent}/schedule": Row(KEEPERS, widens=True, after=SCHEDULING),
    "GET /agents/{agent}/signals": Row(KEEPERS),
    "POST /agents/{agent}/signals/{id}/review": Row(KEEPERS),
    "POST /agents/{agent}/quarantine": Row(KEEPERS),
    "POST /agents/{agent}/quarantine/lift": Row(OPERATORS, widens=True, after=QUARANTINING),
    "POST /agents/{agent}/credentials": Row(MINTERS),
    "GET /agents/{agent}/credentials": Row(KEEPERS),
    "POST /agents/{agent}/credentials/{id}/rotate": Row(KEEPERS),
    "DELETE /agents/{agent}/credentials/{id}": Row(KEEPERS),
    "POST /agents/{agent}/launcher-keys": Row(KEEPERS, widens=True),
    "GET /agents/{agent}/launcher-keys": Row(KEEPERS),
    "DELETE /agents/{agent}/launcher-keys/{id}": Row(KEEPERS),
    "GET /agents/{agent}/sessions": Row(KEEPERS),
    "DELETE /agents/{agent}/sessions/{id}": Row(KEEPERS),
    "POST /agents/{agent}/approvals": Row(APPROVERS, {"tool": "crm_refund", "resource": "ch_1"}, widens=True),
    "GET /approvals": Row(PEOPLE),
    "GET /approvals/{id}": Row(OWN_OR_ADMIN),
    "GET /approvals/{id}/body": Row(OWN_OR_ADMIN),
    "POST /approvals/{id}/approve": Row(OWN_OR_ADMIN, widens=True),
    "POST /approvals/{id}/deny": Row(OWN_OR_ADMIN),
    "POST /approvals/approve": Row(OWN_OR_ADMIN, lambda scene: {"ids": [scene.asked]}, widens=True),
    "POST /approvals/challenge": Row(OWN_OR_ADMIN, lambda scene: {"ids": [scene.asked]}),
    "GET /definitions": Row(DIRECTORY),
    "GET /definitions/{tool}": Row(OUR_DIRECTORY),
    "POST /definitions/{tool}/accept": Row(OUR_DIRECTORY, lambda scene: {"sha256": scene.offered}, widens=True),
    "GET /agents/{agent}/mcp-clients": Row(KEEPERS),
    "GET /decisions": Row(PEOPLE),
    "GET /decisions/{id}": Row(OWN_OR_ADMIN),
    "GET /decisions/{id}/explanation": Row(OWN_OR_ADMIN),
    "GET /events": Row(MANAGERS),
    "GET /trail/export": Row(MANAGERS),
}


class Scene:
    """Makes the things that a request is about. They are the owner's, and `heir` may be given the agent."""

    def __init__(self, remit, owner, heir):
        self.remit, self.admin, self.owner, self.heir = remit, remit.admin, owner, heir
        self.agent = self.launcher = self.asked = self.offered = self.code = None
        self._untouched = False

    async def set_for(self, route):
        """The value of each parameter in the path. The agent is new if the last request may have changed it."""
        if not self._untouched:
            self.agent = await self.owner.agent()
            self.launcher = (await self.owner.present("POST", f"{self.agent.path}/launcher-keys")).ok()
        self._untouched = route.startswith("GET") or not re.search("{agent}|approvals", route)
        values = {name: await self._one_of(things) for things, name in re.findall(r"([\w-]+)/\{(\w+)\}", route)}
        if route in ("POST /approvals/approve", "POST /approvals/challenge"):
            self.asked = await self._one_of("approvals")
        if route == "POST /tokens/exchange":
            self.code = await code_by_password(self.remit, self.owner)
        if after := TABLE[route].after:
            (await self.owner.request(after[0], self.agent.path + after[1], *after[2:])).ok()
        return values

    def body_for(self, route):
        body = TABLE[route].body
        return body(self) if callable(body) else body or {}

    async def _one_of(self, things):
        match things:
            case "agents":
                return self.agent.id
            case "tools":
                return "crm_refund"
            case "definitions":
                await self.remit.sql("DELETE FROM pins")
                self.offered = await offer(self.remit, definition(fresh()))
                return TOOL
            case "credentials":
                return self.agent.credential["id"]
            case "sessions":
                return self.agent.credential["session"]["id"]
            case "signals":
                return await plant_signal(self.remit, self.agent)
            case "launcher-keys":
                return self.launcher["id"]
            case "decisions":
                return (await self.agent.get("/crm/contacts")).decision_id
            case "approvals":
                return (await self.agent.post("/crm/refunds", {"charge": fresh()})).json["approval"]["id"]
            case "passkeys":
                return (await Passkey.enrolled(self.admin)).id
            case "tokens":
                return (await self.owner.post("/tokens", self.body_for("POST /tokens"))).ok()["id"]
            case "directory-tokens":
                return (await self.admin.present("POST", "/directory-tokens")).ok()["id"]
            case "roles":
                return (await self.admin.present("POST", "/roles", self.body_for("POST /roles"))).ok()["name"]
            case "users":
                return (await self.admin.present("POST", "/users", self.body_for("POST /users"))).ok()["id"]
        raise LookupError(f"The scene cannot make one of the {things} yet.")
