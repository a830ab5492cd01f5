"""The checker finds nothing in a true story, and each of its findings in one that is doctored."""

import json
import math
from contextlib import closing

import msgspec
import pytest

from gateway.core.model import DecisionRecord
from gateway.core.reasons import Verdict
from tests.faults import checker, trail
from tests.faults.calls import refund_of
from tests.faults.ledger import (
    Approval,
    Arrival,
    Call,
    Complaint,
    Counted,
    Decision,
    Kill,
    Ledger,
    Narrowing,
    Outage,
    Recovery,
    Span,
    Unforwarded,
)
from tests.faults.usage import Trend, quarters

READ, WRITE, REFUND = "get /contacts/1 ", "patch /contacts/1 {}", refund_of("a")


def allowed(mark, request, sent_at, arrived_at, seq, approval=None):
    return {
        f"call {mark}": Call(mark, 1, "north", "any", request, sent_at, "allowed", f"d{mark}"),
        f"arrival {mark}": Arrival(mark, arrived_at, request, f"d{mark}", "north"),
        f"decision {mark}": Decision(f"d{mark}", seq, "north", mark, "allow", approval, True),
    }


STORY = {
    **allowed(1, READ, 1, 2, seq=1),
    "a read may be repeated": Arrival(1, 2.5, READ, "d1", "north"),
    **allowed(2, REFUND, 3, 4, seq=2, approval="p"),
    "approval": Approval("p", REFUND),
    **allowed(3, WRITE, 9, 11, seq=3),  # in flight as the narrowing was acknowledged
    "narrowing": Narrowing("suspend", 1, "bot", 0, 10, 20, True),
    "span": Span("bot", 0, 10, 20),
    "call 4": Call(4, 1, "north", "any", WRITE, 12, "agent_suspended", "d4"),
    "decision 4": Decision("d4", 11, "north", 4, "deny", None, True),
    "call 8": Call(8, 1, "north", "any", WRITE, 13, "agent_suspended", "d8"),
    "decision 8": Decision("d8", 12, "north", 8, "deny", None, True, "agent_suspended"),
    "repeat": Call(9, 1, "north", "any", WRITE, 14, "agent_suspended", "d8"),
    "count": Counted("d8", 1),
    "repeat whose count was lost": Call(10, 1, "north", "any", WRITE, 50, "agent_suspended", "d8"),
    "kill": Kill(55),
    **allowed(5, WRITE, 19, 21, seq=21),  # held up until it was undone
    "outage": Outage(30, 40),
    **allowed(6, WRITE, 35, 41, seq=22),  # held up until the database was back
    "recovery": Recovery(0, "kill_node", 4.9),
}


def changed(name, **fields):
    return {name: STORY[name]._replace(**fields)}


DOCTORED = [
    ("P1: forwarded without", changed("decision 3", verdict="deny")),
    ("P1: forwarded without", changed("arrival 3", decision="d1")),
    ("P1: forwarded without", changed("arrival 3", decision=None)),
    ("P1: sent and forwarded while", changed("arrival 6", at=39)),
    ("P1: a write was forwarded twice", {"again": STORY["arrival 3"]}),
    ("P2: a caller's Remit-Decision", {"decision 4": None}),
    ("P2: a caller's Remit-Decision", changed("repeat", decision="d4")),
    ("P2: a caller's Remit-Decision", changed("repeat", result="agent_quarantined")),
    ("P2: answered with no decision", changed("call 4", decision=None)),
    ("P2: a write was forwarded, and", changed("call 3", result="cannot_decide", decision=None)),
    ("P2: a write was forwarded, and", changed("call 3", result="upstream_unreachable")),
    ("P2: a decision's counts", {"count": None}),
    ("P2: a decision's counts", {"kill": None}),
    ("P2: a decision's counts", changed("count", calls=3)),
    ("P2: forwarded, though", {"outcome": Unforwarded("d3")}),
    ("P2: an acknowledged narrowing", {"span": None}),
    ("P3: sent after", changed("call 3", sent_at=10.5)),
    ("P3: an allow follows", changed("decision 3", seq=12)),
    ("P4: an approval was spent twice", changed("decision 3", approval="p")),
    ("P4: more executions", {"approval": None}),
    ("P4: more executions", allowed(7, REFUND, 5, 6, seq=4, approval="q")),
    ("P5: the upstream saw", changed("arrival 3", request="patch /contacts/2 {}")),
    ("P5: answered as allowed", {"arrival 3": None}),
    ("P6", changed("decision 4", organization="south")),
    ("P6", changed("arrival 3", organization="south")),
    ("P8", changed("decision 4", follows_from_record=False)),
    ("service resumed late", changed("recovery", seconds=5.1)),
    ("seen during the run", {"complaint": Complaint("the trail does not verify")}),
]


def found_in(story):
    with closing(Ledger(":memory:")) as ledger:
        for row in filter(None, story.values()):
            ledger.add(row)
        return [finding.check for finding in checker.findings(ledger, resume_seconds=5)]


def test_a_true_story_gives_no_finding():
    assert found_in(STORY) == []


@pytest.mark.parametrize(("opening", "changes"), DOCTORED)
def test_a_doctored_story_gives_that_finding_alone(opening, changes):
    (check,) = found_in(STORY | changes)
    assert check.startswith(opening)


def test_every_check_has_a_doctored_story():
    assert all(check.startswith(tuple(opening for opening, _ in DOCTORED)) for check in checker.CHECKS)


def test_a_narrowing_spans_from_its_last_repeat_to_its_first_undoing():
    actions = ["tool_disabled", "tool_disabled", "credential_minted", "tool_enabled", "tool_enabled", "tool_disabled"]
    events = [(seq, action, "bot", "{}") for seq, action in enumerate(actions)]

    assert trail.spans(events) == [Span("bot", 0, 1, 3), Span("bot", 1, 5, math.inf)]


async def test_a_record_with_other_facts_or_another_verdict_does_not_follow(remit, agent):
    reply = await agent.get("/crm/contacts/7")
    ((detail,),) = await remit.sql("SELECT detail FROM trail WHERE id = $1", reply.decision_id)
    true, demoted, denied = (json.loads(detail) for _ in range(3))
    demoted["facts"]["delegator"]["permissions"] = []
    denied["decision"]["verdict"] = Verdict.DENY

    records = [msgspec.json.decode(json.dumps(each), type=DecisionRecord) for each in (true, demoted, denied)]

    assert list(map(trail.follows, records)) == [True, False, False]


def test_usage_may_rise_while_it_warms_up_and_not_later():
    assert Trend("worker", "MiB", quarters([50, 70, 80, 81, 81, 80, 82, 81])).is_flat
    assert not Trend("worker", "MiB", quarters([50, 70, 80, 82, 84, 86, 88, 90])).is_flat
