"""Calls and facts for `decide`: an allowed pair to vary by hand, and seeded random ones."""

import random
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from gateway.core.model import (
    OWN_SURFACES,
    Agent,
    Approval,
    ApprovalStatus,
    Call,
    Credential,
    CredentialKind,
    Declaration,
    Effect,
    Facts,
    Finding,
    Limit,
    Person,
    Rule,
    Session,
    Surface,
    Tool,
)
from gateway.core.reasons import Reason, Verdict

NOW = datetime(2030, 3, 1, tzinfo=UTC)
TICK = timedelta(microseconds=1)
LATER = NOW + TICK

READ = Tool("crm_get", Effect.READ, "crm:read", ("GET /contacts/{id}",))
WRITE = Tool("crm_update", Effect.WRITE, "crm:write", ("PATCH /contacts/{id}",))
REFUND = Tool("crm_refund", Effect.IRREVERSIBLE, "billing:refund", ("POST /refunds",))
PURGE = Tool("crm_purge", Effect.IRREVERSIBLE, None, ("DELETE /cache",))
PROBE = Tool("crm_version", Effect.READ, None, ("GET /version",), ambient=True)
OTHER = Tool("crm-eu_get", Effect.READ, "crm:read", ("GET /contacts/{id}",))
SEARCH = Tool("files_search", Effect.READ, "crm:read", ("tools/call search",))
WIPE = Tool("files_wipe", Effect.IRREVERSIBLE, "crm:write", ("tools/call disk.wipe",))
PROMPT = Tool("files_greeting", Effect.READ, None, ("prompts/get search",))
PAGE = Tool("files_page", Effect.READ, "crm:read", ("resources/read docs://pages/{id}",))
TOOLS = (READ, WRITE, REFUND, PURGE, PROBE, OTHER, SEARCH, WIPE, PROMPT, PAGE)
PERMISSIONS = ("crm:read", "crm:write", "billing:refund")
# Each rule's condition, with what it means in Python. One that raises is in error.
CONDITIONS = {
    "args.amount > 90": lambda args: args["amount"] > 90,
    "has(args.amount) && args.amount < 5": lambda args: "amount" in args and args["amount"] < 5,
    'agent.key == "another"': lambda args: False,
}
FLAWS = (
    Reason.MALFORMED_REQUEST,
    Reason.AMBIGUOUS_REQUEST,
    Reason.HEADER_REFUSED,
    Reason.PARAM_REFUSED,
    Reason.TOO_LARGE,
    Reason.ROUND_INVALID,
)

OWNER = Person("owner", "owner@example.com", "admin", ("*",))
APPROVER = Person("approver", "approver@example.com", "billing", ("approvals:decide", "billing:refund"))
SECOND = replace(APPROVER, id="second", email="second@example.com")
CREDENTIAL = Credential("prefix", CredentialKind.WORKLOAD, LATER, writes_enabled=True)
AGENT = Agent("agent", "helpdesk", PERMISSIONS)
SESSION = Session("own", "testing", LATER)
APPROVAL = Approval("approval", ApprovalStatus.APPROVED, REFUND.name, "resource", LATER, "digest", approver=OWNER)
FACTS = Facts(
    NOW, CREDENTIAL, AGENT, OWNER, SESSION, tuple(Declaration(t.name, routes=t.routes) for t in (READ, WRITE, REFUND))
)


def call_of(tool, /, **changes):
    method, path = tool.routes[0].replace("{id}", "7").split()
    surface = Surface.MCP if "/" in method else Surface.HTTP
    path = f"/{path}" if method in ("tools/call", "prompts/get") else path
    call = Call(surface, "192.0.2.1", method, path, tool.name.partition("_")[0], tool, "resource", "digest")
    return replace(call, **changes)


def facts_with(**changes):
    return replace(FACTS, **changes)


def generated(count):
    dice = _Dice(1)
    for _ in range(count):
        tool = dice.choice((*TOOLS, REFUND, REFUND, WIPE))
        tool = replace(tool, approvers=dice.seldom(1, 2, probability=0.3), self_approval=dice.chance(0.75))
        tool = dice.with_rules(tool) if dice.chance(0.3) else tool
        yield dice.call(tool), dice.facts(tool)


class _Dice(random.Random):
    """Each thing is seldom wrong, so that the last checks are reached as well as the first."""

    def chance(self, probability):
        return self.random() < probability

    def seldom(self, usual, *odd, probability=0.05):
        return self.choice(odd) if self.chance(probability) else usual

    def some(self, items, probability):
        return tuple(item for item in items if self.chance(probability))

    def expiry(self):
        return self.seldom(LATER, NOW, NOW - TICK)

    def with_rules(self, tool):
        verdicts = (Verdict.STEP_UP, Verdict.STEP_UP, Verdict.DENY, Verdict.QUARANTINE, Verdict.REVOKE)
        rules = tuple(Rule(when, self.choice(verdicts)) for when in self.some(CONDITIONS, 0.7))
        return replace(tool, rules=rules, limits=self.some((Limit(10, "minute"), Limit(10, "session")), 0.4))

    def call(self, tool):
        call = call_of(
            tool,
            session_id=self.seldom(None, "own", "own", "another", probability=0.2),
            names_approval=self.chance(0.2),
            continues=self.seldom(None, "an earlier allow", probability=0.1),
            args=self.seldom({"amount": self.choice([1, 50, 90, 91])}, {}, {"amount": "50"}, probability=0.1),
            hung_up=self.chance(0.1),
            no_room=self.seldom("", "It is full.", probability=0.2),
            flaw=self.seldom(None, *(Finding(Verdict.DENY, reason) for reason in FLAWS)),
        )
        call = replace(
            call, surface=self.seldom(self.choice([call.surface, Surface.MCP]), *OWN_SURFACES, probability=0.08)
        )
        if call.surface in OWN_SURFACES or self.chance(0.02):
            return replace(call, tool=None, upstream=None)
        if call.method == "tools/call" and self.chance(0.1):  # as at /mcp, by a name that the catalogue has lost
            return replace(call, tool=None, path=f"/{tool.name.partition('_')[2]}")
        return replace(call, tool=None, route_refused=self.chance(0.3)) if self.chance(0.1) else call

    def person(self, person):
        grants = self.some((*PERMISSIONS, "approvals:decide"), 0.8) + self.some(("*", "crm:*", "billing:*"), 0.1)
        return self.seldom(replace(person, permissions=grants, offboarded=self.chance(0.03)), None, probability=0.02)

    def declaration(self, tool):
        lapse = NOW - timedelta(hours=12)
        withdrawn_at = self.seldom(None, NOW, lapse + TICK, lapse, probability=0.1)
        if self.chance(0.1):
            return Declaration(f"{tool.name}_old", False, withdrawn_at, tool.routes, left_catalogue=True)
        return Declaration(tool.name, self.chance(0.05), withdrawn_at, tool.routes)

    def approval(self, tool):
        return Approval(
            id=str(self.random()),
            status=self.seldom(ApprovalStatus.APPROVED, *ApprovalStatus, probability=0.6),
            tool=self.seldom(tool.name, "crm_other"),
            resource=self.seldom("resource", "another"),
            expires_at=self.expiry(),
            digest=self.seldom("digest", None, "another", probability=0.3),
            named=self.chance(0.4),
            approver=self.person(self.choice([OWNER, APPROVER])),
            first_approver=self.person(self.choice([OWNER, APPROVER, SECOND])) if self.chance(0.5) else None,
        )

    def facts(self, tool):
        kind = self.seldom(CredentialKind.WORKLOAD, *CredentialKind, probability=0.15)
        return Facts(
            now=NOW,
            credential=Credential("prefix", kind, self.expiry(), self.chance(0.9), self.chance(0.02)),
            agent=Agent("agent", "helpdesk", self.some(PERMISSIONS, 0.9), *(self.chance(0.02) for _ in range(3))),
            delegator=self.person(OWNER),
            session=self.seldom(Session("own", "testing", self.expiry(), self.chance(0.05)), None),
            declarations=tuple(map(self.declaration, self.some(TOOLS, self.seldom(0.9, 0.2, probability=0.1)))),
            approvals=tuple(self.approval(tool) for _ in range(self.randrange(4))),
            open_approvals=self.choice([0, 0, 19, 20]),
            usage=tuple(self.seldom(9, 0, 10, 11, probability=0.3) for _ in tool.limits),
            redirected=self.chance(0.1),
        )
