"""A directory at /scim/v2, and an organization whose file maps its groups."""

from urllib.parse import quote

from tests.support.clients import PASSWORD, Client, Person
from tests.support.stack import CRM

USER = "urn:ietf:params:scim:schemas:core:2.0:User"
GROUP = "urn:ietf:params:scim:schemas:core:2.0:Group"
PATCH = "urn:ietf:params:scim:api:messages:2.0:PatchOp"


def mapping(roles="Admins: admin, Writers: writer, Readers: reader"):
    return f"{CRM}identity:\n  default:\n    roles: {{{roles}}}\n"


def listed(people):
    return [{"value": person} for person in people]


class Directory(Client):
    @classmethod
    async def of(cls, maker):
        key = (await maker.present("POST", "/directory-tokens")).ok()
        self = cls(maker.http, f"{maker.admin_url}/scim/v2", key["token"])
        self.key = key
        return self

    async def user(self, name, **attributes):
        return (await self.post("/Users", {"schemas": [USER], "userName": name, **attributes})).ok()["id"]

    async def group(self, name, *people, **attributes):
        wanted = {"schemas": [GROUP], "displayName": name, "members": listed(people), **attributes}
        return (await self.post("/Groups?excludedAttributes=members", wanted)).ok()["id"]

    async def operate(self, path, *operations):
        return await self.patch(path, {"schemas": [PATCH], "Operations": list(operations)})

    async def set(self, path, **values):
        return await self.operate(path, {"op": "replace", "value": values})

    async def join(self, group, *people):
        return await self.operate(f"/Groups/{group}", {"op": "add", "path": "members", "value": listed(people)})

    async def leave(self, group, *people):
        return await self.operate(f"/Groups/{group}", {"op": "remove", "path": "members", "value": listed(people)})

    async def members(self, group):
        return {member["value"] for member in (await self.get(f"/Groups/{group}")).ok()["members"]}

    async def find(self, kind, condition):
        return [found["id"] for found in (await self.get(f"/{kind}?filter={quote(condition)}")).ok()["Resources"]]


async def shown(admin, person, field="role"):
    return (await admin.get(f"/users/{person}")).ok()[field]


async def signed_in(admin, person):
    """Someone whom the directory added, after taking up an invitation."""
    invited = (await admin.present("POST", f"/users/{person}/invitation")).ok()
    (await admin.holding(invited["invitation_token"]).put("/me/password", {"password": PASSWORD})).ok()
    token = (await admin.holding(None).post("/tokens", {"email": invited["email"], "password": PASSWORD})).ok()["token"]
    return Person(admin.http, admin.admin_url, admin.agents_url, token, person, invited["email"])
