"""One organization's people, who narrow, restore and approve through the API while the load runs.

Each kind of narrowing has a person and an agent to itself, so it is always known what an agent may do.
"""

import asyncio
import itertools
import math
import secrets
import time
from functools import partial

from tests.faults import wire
from tests.faults.calls import ALLOWED, MIXED, Grant, refund_of
from tests.faults.ledger import Approval, Complaint, Narrowing
from tests.support.clients import PRESENCE
from tests.support.processes import PATIENCE

NARROWINGS = ("demote", "disable", "suspend", "quarantine", "end_session", "revoke_credential", "revoke_agent")
_BYSTANDERS = 6
_RACERS = 3  # for each node
_PAUSE_SECONDS = 0.1


class Humans:
    def __init__(self, organization, cluster, calls, load, ledger, chance):
        self.is_over = False
        self._organization, self._nodes, self._admin_token = (
            organization,
            cluster.nodes,
            cluster.admin_tokens[organization],
        )
        self._calls, self._load, self._ledger, self._chance = calls, load, ledger, chance
        self._tools = [f"{organization}{tool}" for tool in ("_read", "_write", "_refund", "-mcp_lookup")]
        self._delegation = [f"{organization}:read", f"{organization}:write"]

    async def prepare(self):
        """Before any fault. `bystander` is a grant that nobody narrows."""
        admin = self._nodes[0].serving.person(self._admin_token)
        # An outage in the midst of a password's check costs its person a guess, so they do not all share one.
        self._people = {job: await admin.add_person("*") for job in (*NARROWINGS, "approve")}
        self._delegator = await admin.add_person(*self._delegation)
        for _ in range(_BYSTANDERS):
            self.bystander, _ = await self._mint(admin, await self._register(admin))
            self._load.grants.append(self.bystander)

    async def run(self):
        await asyncio.gather(*(getattr(self, f"_{job}")(person) for job, person in self._people.items()))

    async def _demote(self, person):
        grant, _ = await self._mint(self._delegator, await self._register(self._delegator))
        line, role = f"PATCH /users/{self._delegator.id}", self._delegator.role
        await self._back_and_forth(
            "demote", person, grant, self._delegator.id, (line, {"role": "member"}), (line, {"role": role})
        )

    async def _disable(self, person):
        agent = await self._register(person)
        grant, _ = await self._mint(person, agent, kinds=("write", "mcp_write"))
        line = f"PATCH /agents/{agent}/tools/{self._organization}_write"
        await self._back_and_forth(
            "disable", person, grant, agent, (line, {"disabled": True}), (line, {"disabled": False})
        )

    async def _suspend(self, person):
        agent = await self._register(person)
        grant, _ = await self._mint(person, agent)
        line = f"PATCH /agents/{agent}"
        await self._back_and_forth(
            "suspend", person, grant, agent, (line, {"status": "suspended"}), (line, {"status": "active"})
        )

    async def _quarantine(self, person):
        agent = await self._register(person)
        grant, _ = await self._mint(person, agent)
        line = f"POST /agents/{agent}/quarantine"
        await self._back_and_forth("quarantine", person, grant, agent, (line, {}), (f"{line}/lift", {}))

    async def _end_session(self, person):
        agent = await self._register(person)
        token = (await self._mint(person, agent))[0].token
        for _ in self._rounds():
            opened = await self._insist(wire.request("POST /_remit/sessions", token, {"purpose": "work"}), "agents_url")
            session = opened[0].json["id"]
            grant = Grant(self._organization, token, session)
            await self._for_good("end_session", person, grant, session, f"DELETE /agents/{agent}/sessions/{session}")

    async def _revoke_credential(self, person):
        agent = await self._register(person)
        for _ in self._rounds():
            grant, credential = await self._mint(person, agent)
            line = f"DELETE /agents/{agent}/credentials/{credential['id']}"
            await self._for_good("revoke_credential", person, grant, credential["prefix"], line)

    async def _revoke_agent(self, person):
        for _ in self._rounds():
            agent = await self._register(person)
            grant, _ = await self._mint(person, agent)
            await self._for_good("revoke_agent", person, grant, agent, f"DELETE /agents/{agent}")

    async def _back_and_forth(self, kind, person, grant, subject, narrowing, undoing):
        self._load.grants.append(grant)
        for round in self._rounds():
            acknowledged_at, _ = await self._narrow(person, grant, *narrowing)
            self._ledger.add(Narrowing(kind, grant.id, subject, round, acknowledged_at, time.monotonic(), True))
            await self._ask(person, undoing[0], undoing[1] | {"presence": PRESENCE})

    async def _for_good(self, kind, person, grant, subject, line):
        self._load.grants.append(grant)
        acknowledged_at, tries = await self._narrow(person, grant, line)
        # A repeat of these writes no event, and the first try may have been applied without the lock.
        self._ledger.add(Narrowing(kind, grant.id, subject, 0, acknowledged_at, math.inf, tries == 1))
        self._load.grants.remove(grant)

    async def _narrow(self, person, grant, line, body=None):
        """Each node allows a call just before, so that it has facts to remember, and is tried again at once."""
        await asyncio.sleep(self._chance.uniform(1, 6))
        async with asyncio.timeout(PATIENCE):
            while ALLOWED not in [answer.result for answer in await self._call_each_node(grant, grant.kinds[0])]:
                await asyncio.sleep(_PAUSE_SECONDS)
        _, tries = await self._ask(person, line, body)
        acknowledged_at = time.monotonic()
        await self._call_each_node(grant, grant.kinds[0])
        await asyncio.sleep(self._chance.uniform(0.2, 2))
        return acknowledged_at, tries

    async def _approve(self, person):
        grant, _ = await self._mint(person, await self._register(person))
        for round in self._rounds():
            charge = f"{self._organization}-{round}"
            race = partial(self._call_each_node, grant, "refund", charge, _RACERS)
            for approval in {answer.approval for answer in await race()} - {None}:
                line = f"POST /approvals/{approval}/approve"
                await self._try_to_approve_itself(grant, line)
                self._ledger.add(Approval(approval, refund_of(charge)))
                approver = self._chance.choice(list(self._people.values()))
                await asyncio.gather(self._ask(approver, line, {"presence": PRESENCE}, or_else=409), race())
                await race()
            # The losers of the race have asked anew, and an agent may have only so many requests open.
            for left in (await self._ask(person, "GET /approvals?status=pending"))[0].json["items"]:
                await self._ask(person, f"POST /approvals/{left['id']}/deny", {}, or_else=409)
            await asyncio.sleep(self._chance.uniform(0, 1.5))

    async def _try_to_approve_itself(self, grant, line):
        with wire.Connection(self._chance.choice(self._nodes), "admin_url") as connection:
            reply = await connection.exchange(_to_api(line, grant.token, {"presence": PRESENCE}))
        if reply and reply.status not in (401, 503):
            self._ledger.add(Complaint(f"an agent's credential got {reply.status} from {line}"))

    def _rounds(self):
        return itertools.takewhile(lambda round: round == 0 or not self.is_over, itertools.count())

    async def _call_each_node(self, grant, kind, charge=None, times=1):
        return await asyncio.gather(*(self._calls.make_one(node, grant, kind, charge) for node in self._nodes * times))

    async def _register(self, person):
        """The agent's id. If a try was committed and its answer lost, the key is taken, and another is used."""
        while True:
            wanted = {"agent_key": f"bot-{secrets.token_hex(6)}", "tools": self._tools, "delegation": self._delegation}
            reply, _ = await self._ask(person, "POST /agents", wanted | {"presence": PRESENCE}, or_else=409)
            if reply.status != 409:
                return reply.json["id"]

    async def _mint(self, person, agent, kinds=MIXED):
        """A grant, and its credential."""
        wanted = {"writes_enabled": True, "purpose": "work"}
        credential = (await self._ask(person, f"POST /agents/{agent}/credentials", wanted))[0].json
        return Grant(self._organization, credential["token"], kinds=kinds), credential

    async def _ask(self, person, line, body=None, or_else=None):
        return await self._insist(_to_api(line, person.token, body), "admin_url", or_else)

    async def _insist(self, request, listener, or_else=None):
        """The reply, and the number of tries.

        No try is given up on, since a frozen node could carry it out after a later request had overtaken it.
        """
        line, tries = request.partition(b" HTTP/")[0].decode(), 0
        async with asyncio.timeout(PATIENCE):
            while True:
                tries += 1
                with wire.Connection(self._chance.choice(self._nodes), listener) as connection:
                    reply = await connection.exchange(request)
                if reply and (reply.status < 300 or reply.status == or_else):
                    return reply, tries
                assert reply is None or reply.status >= 500, f"{line} got {reply.status}: {reply.body}"
                if reply and reply.status != 503:
                    self._ledger.add(Complaint(f"{line} got {reply.status}"))
                await asyncio.sleep(_PAUSE_SECONDS)


def _to_api(line, token, body):
    return wire.request(line.replace(" ", " /api/v1", 1), token, body)
