"""What a decision is made from, and what it is.

The trail stores a `Call`, its `Facts` and the `Decision` as they are defined here. So whatever `decide`
can see is on record, and nothing here may hold a secret, a query or a body. The one exception is `Call.args`, for
which `Call.fields` stands in the trail.
"""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Raw, Struct
from msgspec.structs import replace

from gateway.core.reasons import Reason, Verdict

AGENT_KEY_PATTERN = r"^[a-z0-9][a-z0-9_-]{1,63}$"
MAX_CREDENTIAL_LIFE = timedelta(hours=12)
MAX_SESSION_LIFE = timedelta(hours=4)
MAX_DECLARED_TOOLS = 64
MAX_OPEN_APPROVALS = 20
MAX_PURPOSE_LENGTH = 1000
APPROVAL_LIFE = timedelta(minutes=5)
DENIAL_LIFE = timedelta(minutes=10)
WITHDRAWAL_GRACE = timedelta(hours=12)
PER_SESSION = "session"
LIMIT_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, PER_SESSION: MAX_SESSION_LIFE.seconds}


class Effect(StrEnum):
    READ = "read"
    WRITE = "write"
    IRREVERSIBLE = "irreversible"


class Surface(StrEnum):
    HTTP = "http"
    MCP = "mcp"
    GATEWAY = "gateway"  # the gateway's own paths, which every kind of credential may use
    MCP_GATEWAY = "mcp_gateway"  # what the gateway answers itself over MCP, such as a list of tools


OWN_SURFACES = (Surface.GATEWAY, Surface.MCP_GATEWAY)


class CredentialKind(StrEnum):
    WORKLOAD = "workload"
    API = "api"
    MCP = "mcp"


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    SPENT = "spent"
    DENIED = "denied"
    EXPIRED = "expired"
    VOID = "void"


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable, and free of cycles, which spares the garbage collector."""


class Rule(Value, frozen=True):
    when: str  # CEL
    then: Verdict
    message: str = ""


class Limit(Value, frozen=True):
    """Of allowed calls, in any stretch of that length."""

    calls: int
    per: str

    def __str__(self) -> str:
        return f"{self.calls}/{self.per}"

    @property
    def seconds(self) -> int:
        return LIMIT_SECONDS[self.per]


class Tool(Value, frozen=True):
    name: str
    effect: Effect
    permission: str | None
    routes: tuple[str, ...] = ()
    ambient: bool = False
    ambient_routes: tuple[str, ...] = ()  # of its upstream, which declaring this tool opens too
    approval_wait: int = 3600
    approvers: int = 1
    self_approval: bool = True  # whether the delegator may be one of them
    resource: str | None = None
    rules: tuple[Rule, ...] = ()
    limits: tuple[Limit, ...] = ()
    recorded: tuple[str, ...] = ()  # so a field that is named here, and is not in a call's `fields`, was absent

    @property
    def may_ask_a_human(self) -> bool:
        if self.effect is Effect.IRREVERSIBLE:
            return True
        return bool(self.rules) and Verdict.STEP_UP in [rule.then for rule in self.rules]

    @property
    def without_rules(self) -> Tool:
        """For asking about the tool itself. Rules and limits are about one call."""
        return replace(self, rules=(), limits=())

    @property
    def routes_opened(self) -> tuple[str, ...]:
        return self.routes + self.ambient_routes


class Finding(Value, frozen=True):
    """How one check failed."""

    verdict: Verdict
    reason: Reason
    detail: str = ""


class Call(Value, frozen=True):
    """What an agent asks for."""

    surface: Surface
    source: str
    method: str
    path: str
    upstream: str | None = None
    tool: Tool | None = None
    resource: str = ""
    digest: str | None = None
    fields: dict[str, Raw] | None = None
    session_id: str | None = None
    route_refused: bool = False
    names_approval: bool = False
    continues: str | None = None  # the allow whose upstream asked for input, which this call brings
    hung_up: bool = False
    no_room: str = ""  # why its request could not be stored for a human to read
    flaw: Finding | None = None
    traceparent: str | None = None
    withheld: tuple[str, ...] = ()  # the `fields` that are masked, summed up or respelled
    misplaced: str = ""  # why no rule's pass counts: a field is where the upstream may not look
    args: dict[str, Any] | None = None  # as rules see them; never stored

    @property
    def involves_approval(self) -> bool:
        """It does or, if a rule says so, it will."""
        if self.tool is None or self.continues:
            return False
        return self.names_approval or self.tool.may_ask_a_human

    @property
    def is_counted(self) -> bool:
        """Against its tool's limits. A further round is not a further call."""
        return self.tool is not None and bool(self.tool.limits) and not self.continues


class Credential(Value, frozen=True):
    prefix: str
    kind: CredentialKind
    expires_at: datetime
    writes_enabled: bool = False
    revoked: bool = False


class Agent(Value, frozen=True):
    id: str
    key: str
    delegation: tuple[str, ...]
    suspended: bool = False
    quarantined: bool = False
    revoked: bool = False


class Person(Value, frozen=True):
    id: str
    email: str
    role: str
    permissions: tuple[str, ...]
    offboarded: bool = False


class Session(Value, frozen=True):
    id: str
    purpose: str
    expires_at: datetime
    ended: bool = False


class Declaration(Value, frozen=True):
    """An agent's claim on a tool. It remembers the routes, because the catalogue may forget them."""

    tool: str
    disabled: bool = False
    withdrawn_at: datetime | None = None
    routes: tuple[str, ...] = ()
    left_catalogue: bool = False  # then `routes` are only those that did


class Approval(Value, frozen=True):
    id: str
    status: ApprovalStatus
    tool: str
    resource: str
    expires_at: datetime
    digest: str | None = None  # none when a human issued it ahead
    named: bool = False  # the call presented its token, or waited for it
    approver: Person | None = None
    proof: str | None = None
    note: str | None = None
    first_approver: Person | None = None  # of two
    first_proof: str | None = None


class Facts(Value, frozen=True):
    """What the database held about the caller at `now`."""

    now: datetime
    credential: Credential
    agent: Agent
    delegator: Person | None
    session: Session | None = None  # the one named, if it is this agent's; else the credential's newest
    declarations: tuple[Declaration, ...] = ()
    approvals: tuple[Approval, ...] = ()
    open_approvals: int = 0
    usage: tuple[int, ...] = ()  # for each of the tool's limits, unless the counting is left to the commit
    redirected: bool = False  # the gateway itself lately passed this agent a redirect to the call's path

    def counted_for(self, limit: Limit) -> str:
        """The id of the session or the agent whose calls this limit counts."""
        if limit.per != PER_SESSION:
            return self.agent.id
        return self.session.id if self.session else ""


class Decision(Value, frozen=True):
    verdict: Verdict
    reason: Reason
    checks: dict[str, str]  # each check that ran: "passed", or the reason why not
    detail: str = ""
    approval: Approval | None = None  # the one that this decision spends, waits for or was denied by
    human_present: bool = False


class DecisionRecord(Value, frozen=True):
    call: Call
    facts: Facts
    decision: Decision


class Repeats(Value, frozen=True):
    """Refusals by the identity check that have no decision of their own."""

    decision_id: str  # the one that they repeat
    agent_key: str
    reason: Reason
    calls: int
    first_at: datetime
    last_at: datetime
    credentials: dict[str, int]  # calls by prefix; of very many, only the first
    sources: dict[str, int]  # likewise, by address


class OutcomeState(StrEnum):
    COMPLETE = "complete"
    CUT_SHORT = "cut_short"
    UNKNOWN = "unknown"
    NOT_FORWARDED = "not_forwarded"


class Outcome(Value, frozen=True):
    """What became of an allowed call."""

    state: OutcomeState
    status: int | None = None
    seconds: float | None = None
    cause: str | None = None
    body_blake3: str | None = None  # of a request body that was streamed, and so is outside the digest
    is_error: bool = False  # what an MCP client was told


def upstream_of(tool_name: str) -> str:
    return tool_name.partition("_")[0]
