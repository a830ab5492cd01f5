"""Random actions and calls, against a model that shares no code with the gateway. API_SEED picks others."""

import os
import random
from collections import Counter
from copy import copy
from dataclasses import dataclass, field

from tests.support.clients import Agent, Person

READ, WRITE, OPERATE = "crm:read", "crm:write", "workloads:manage"
CALLS = {  # a tool's method and permission
    "crm_get_contact": ("GET", READ),
    "crm_update_contact": ("PATCH", WRITE),
    "crm_delete_contact": ("DELETE", WRITE),
}
SEED = int(os.environ.get("API_SEED", "2"))
RESOURCE = "/contacts/7"
CAUSES = {
    *("secret dead", "revoked", "offboarded", "reassigned", "suspended", "quarantined", "session ended"),
    *("withdrawn", "disabled", "not delegated", "demoted", "writes off", "not approved"),
}


@dataclass(eq=False)
class Human:
    client: Person
    role: set

    def covers(self, other):
        return "*" in self.role or other.role <= self.role

    @property
    def operates(self):
        return bool(self.role & {"*", OPERATE})


@dataclass(eq=False)
class Secret:
    client: Agent
    writes: bool
    stopped: set = field(default_factory=set)


@dataclass(eq=False)
class Bot:
    owner: Human
    secrets: list
    # What it has been given: tools, permissions, "<tool> on", "active" and "free" (of quarantine).
    has: set = field(default_factory=lambda: {*CALLS, *(f"{tool} on" for tool in CALLS), READ, WRITE, "active", "free"})
    withheld: set = field(default_factory=set)
    approved: bool = False

    @property
    def path(self):
        return self.secrets[0].client.path

    def disarm(self, cause):
        self.approved = False
        for secret in self.secrets:
            secret.stopped.add(cause)

    def objections(self, secret, tool):
        method, permission = CALLS[tool]
        needs = {
            "suspended": "active" in self.has,
            "quarantined": "free" in self.has,
            "withdrawn": tool in self.has,
            "disabled": f"{tool} on" in self.has,
            "not delegated": permission in self.has,
            "demoted": permission in self.owner.role,
            "writes off": method == "GET" or secret.writes,
            "not approved": method != "DELETE" or self.approved,
        }
        return secret.stopped | {cause for cause, met in needs.items() if not met}

    def request_to_have(self, thing, given):
        after = self.has | {thing} if given else self.has - {thing}
        if thing == "free":
            return "POST", "/quarantine/lift" if given else "/quarantine", {}
        if thing == "active":
            return "PATCH", "", {"status": "active" if given else "suspended"}
        if thing.endswith(" on"):
            return "PATCH", f"/tools/{thing.removesuffix(' on')}", {"disabled": not given}
        if thing in CALLS:
            return "PUT", "/tools", {"tools": sorted(after & set(CALLS))}
        return "PUT", "/delegation", {"delegation": sorted(after & {READ, WRITE})}


class History:
    """Each action is tried by a random person, and may succeed only if the model lets that person do it."""

    def __init__(self, admin, upstream, seed):
        self.admin, self.upstream, self.random = Human(admin, {"*"}), upstream, random.Random(seed)
        self.owners, self.operators, self.bots = [], [], []
        self.allowed, self.sole_causes, self.declined = Counter(), Counter(), 0

    async def human(self, *role):
        return Human(await self.admin.client.add_person(*role), set(role))

    async def run(self, steps):
        self.operators = [await self.human(OPERATE, READ, WRITE), await self.human(OPERATE)]
        weights = {self.take: 9, self.give: 24, self.mint: 5, self.approve: 5, self.stop_secret: 3, self.rotate: 2}
        weights |= {self.change_role: 3, self.reassign: 1, self.revoke: 1, self.offboard: 0.6}
        for _ in range(steps):
            await self.replenish()
            bot = self.random.choice(self.bots)
            who = self.random.choice([bot.owner, bot.owner, self.admin, *self.operators, *self.owners])
            (action,) = self.random.choices(list(weights), list(weights.values()))
            await action(bot, who)
            for tool in CALLS:
                await self.call(bot, bot.secrets[-1], tool)
            await self.call(bot, self.random.choice(bot.secrets), self.random.choice(list(CALLS)))

    async def replenish(self):
        while len(self.owners) < 2:
            self.owners.append(await self.human(READ, WRITE))
        while len(self.bots) < 2:
            owner = self.random.choice(self.owners)
            self.bots.append(Bot(owner, [Secret(await owner.client.agent(list(CALLS), [READ, WRITE]), True)]))

    async def call(self, bot, secret, tool):
        objections, forwarded = bot.objections(secret, tool), len(self.upstream.seen)
        reply = await secret.client.request(CALLS[tool][0], f"/crm{RESOURCE}")
        allowed = not objections
        assert (reply.status == 200, len(self.upstream.seen) - forwarded) == (allowed, allowed), (objections, reply)
        if allowed:
            self.allowed[tool] += 1
            bot.approved &= tool != "crm_delete_contact"
        elif len(objections) == 1:
            self.sole_causes.update(objections)

    async def attempt(self, who, may, method, path, body=None, needs_presence=False):
        present = needs_presence and self.random.random() < 0.85
        reply = await (who.client.present if present else who.client.request)(method, path, body)
        may = may and present == needs_presence
        assert reply.status in ((200, 201) if may else (403, 404, 409)), (who.role, method, path, body, reply)
        self.declined += not may
        return may and reply.json

    def keeps(self, who, bot):
        return who is bot.owner or who.operates

    def may_widen(self, who, bot):
        return self.keeps(who, bot) and who.covers(bot.owner)

    def may_arm(self, who, bot):
        return self.may_widen(who, bot) and {"active", "free"} <= bot.has

    def switchable(self, bot, things):
        return sorted(thing for thing in things if not thing.endswith(" on") or thing.split()[0] in bot.has)

    async def take(self, bot, who):
        thing = self.random.choice(self.switchable(bot, bot.has) or ["active"])
        method, path, body = bot.request_to_have(thing, False)
        if await self.attempt(who, self.keeps(who, bot), method, bot.path + path, body):
            bot.has.discard(thing)
            bot.approved &= thing not in ("active", "free")
            if who is not bot.owner:
                bot.withheld.add(thing.split()[0])

    async def give(self, bot, who):
        if missing := self.switchable(bot, Bot(who, []).has - bot.has):
            thing = self.random.choice(missing)
            barred = thing == "free" or thing.split()[0] in bot.withheld
            method, path, body = bot.request_to_have(thing, True)
            may = self.may_widen(who, bot) and (who.operates or not barred)
            if await self.attempt(who, may, method, bot.path + path, body, needs_presence=True):
                bot.has.add(thing)
                if thing not in CALLS or f"{thing} on" in bot.has:  # declaring a tool leaves its switch alone
                    bot.withheld.discard(thing.split()[0])

    def hold(self, bot, credential):
        client = copy(bot.secrets[0].client)
        client.token, client.credential = credential["token"], credential
        bot.secrets.append(Secret(client, credential["writes_enabled"]))

    async def mint(self, bot, who):
        wanted = {"writes_enabled": self.random.random() < 0.7, "purpose": "testing"}
        if minted := await self.attempt(who, self.may_arm(who, bot), "POST", f"{bot.path}/credentials", wanted):
            self.hold(bot, minted)

    async def rotate(self, bot, who):
        old = bot.secrets[-1]
        if not old.stopped:
            path = f"{bot.path}/credentials/{old.client.credential['id']}/rotate"
            if rotated := await self.attempt(who, self.may_arm(who, bot), "POST", path):
                old.stopped.add("secret dead")
                self.hold(bot, rotated)

    async def stop_secret(self, bot, who):
        secret = bot.secrets[-1]
        credential = secret.client.credential
        ways = {
            "secret dead": f"credentials/{credential['id']}",
            "session ended": f"sessions/{credential['session']['id']}",
        }
        cause = self.random.choice(list(ways))
        if await self.attempt(who, self.keeps(who, bot), "DELETE", f"{bot.path}/{ways[cause]}"):
            secret.stopped.add(cause)

    async def approve(self, bot, who):
        if not bot.approved:
            may = self.may_arm(who, bot) and (who is self.admin or (who is bot.owner and WRITE in who.role))
            wanted = {"tool": "crm_delete_contact", "resource": RESOURCE}
            bot.approved = bool(await self.attempt(who, may, "POST", f"{bot.path}/approvals", wanted, True))

    async def change_role(self, bot, _):
        full = {READ, WRITE}
        role = full if bot.owner.role != full else {self.random.choice([READ, WRITE])}
        path = f"/roles/{bot.owner.client.role}"
        if await self.attempt(self.admin, True, "PATCH", path, {"permissions": sorted(role)}, role == full):
            bot.owner.role = role

    async def reassign(self, bot, who):
        (heir,) = (owner for owner in self.owners if owner is not bot.owner)
        who = self.random.choice([who, self.admin])
        may = who.operates and who.covers(bot.owner) and who.covers(heir)
        if await self.attempt(who, may, "PATCH", f"{bot.path}/owner", {"owner_user_id": heir.client.id}, True):
            bot.owner, bot.has = heir, bot.has - {READ, WRITE}
            bot.disarm("reassigned")

    async def revoke(self, bot, who):
        if await self.attempt(who, self.keeps(who, bot), "DELETE", bot.path):
            bot.disarm("revoked")
            self.bots.remove(bot)

    async def offboard(self, bot, _):
        await self.attempt(self.admin, True, "DELETE", f"/users/{bot.owner.client.id}")
        self.owners.remove(bot.owner)
        for theirs in [each for each in self.bots if each.owner is bot.owner]:
            theirs.disarm("offboarded")
            self.bots.remove(theirs)


async def test_a_call_is_allowed_exactly_when_the_model_allows_it(remit, upstream):
    history = History(remit.admin, upstream, SEED)

    await history.run(steps=400)

    assert set(history.allowed) == set(CALLS) and history.allowed.total() > 100 and history.declined > 20
    # Each narrowing was at some time the only thing that stood between a call and its upstream.
    assert set(history.sole_causes) == CAUSES
