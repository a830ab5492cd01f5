"""Compares what callers, humans and the upstream saw with the trail. Each query finds breaches of one promise."""

import itertools
from typing import NamedTuple

_EXAMPLES = 3
_PREPARATIONS = (
    "CREATE INDEX calls ON Call (mark)",
    "CREATE INDEX calls_by_grant ON Call (grant_id, sent_at)",
    "CREATE INDEX calls_by_time ON Call (sent_at)",
    "CREATE INDEX arrivals ON Arrival (mark)",
    "CREATE INDEX decisions ON Decision (mark)",
    "CREATE INDEX spans ON Span (subject, round)",
    "CREATE INDEX approvals ON Approval (request)",
    "CREATE TABLE Allow AS SELECT grant_id, seq, id FROM Decision JOIN Call USING (mark) WHERE verdict = 'allow'",
    "CREATE INDEX allows ON Allow (grant_id, seq)",
    "CREATE INDEX decisions_by_id ON Decision (id)",
    # A kill may take a count with it: one is kept for ten seconds, and then for as long as the database is away.
    """CREATE TABLE Repeat AS
       SELECT c.mark, c.decision, EXISTS (SELECT 1 FROM Kill WHERE at - c.sent_at BETWEEN 0 AND 30) AS may_be_lost
       FROM Call c CROSS JOIN Decision d
       WHERE d.id = c.decision AND d.mark <> c.mark AND d.stopped_for = c.result AND d.organization = c.organization""",
)

CHECKS = {
    "P1: forwarded without a committed allow": """
        SELECT * FROM Arrival a WHERE NOT EXISTS (
            SELECT 1 FROM Decision d WHERE d.id = a.decision AND d.verdict = 'allow' AND d.mark = a.mark
        )""",
    "P1: sent and forwarded while the database was away": """
        SELECT a.* FROM Outage o CROSS JOIN Call c CROSS JOIN Arrival a
        WHERE c.sent_at BETWEEN o.began_at AND o.ended_at AND a.mark = c.mark AND a.at < o.ended_at""",
    "P1: a write was forwarded twice": """
        SELECT mark, count(*) FROM Arrival WHERE request NOT LIKE 'get %' GROUP BY mark HAVING count(*) > 1""",
    "P2: a caller's Remit-Decision is not in the trail": """
        SELECT * FROM Call c WHERE decision IS NOT NULL AND mark NOT IN (SELECT mark FROM Repeat)
        AND NOT EXISTS (SELECT 1 FROM Decision d WHERE d.id = c.decision AND d.mark = c.mark)""",
    "P2: answered with no decision, though nothing was said to be amiss": """
        SELECT * FROM Call WHERE decision IS NULL AND result NOT IN ('no_answer', 'cannot_decide', 'overloaded')""",
    "P2: a write was forwarded, and its caller told that it was not": """
        SELECT c.* FROM Call c JOIN Arrival USING (mark)
        WHERE c.request NOT LIKE 'get %' AND result NOT IN ('allowed', 'no_answer', 'outcome_unknown')""",
    "P2: a decision's counts do not match its repeats": """
        SELECT decision, sum(seen), sum(counted) FROM (
            SELECT decision, 1 AS seen, may_be_lost, 0 AS counted FROM Repeat
            UNION ALL SELECT decision, 0, 0, calls FROM Counted
        ) GROUP BY decision
        HAVING sum(counted) < sum(seen) - sum(may_be_lost)
            OR sum(counted) > sum(seen) + (SELECT count(*) FROM Call WHERE result = 'no_answer')""",
    "P2: forwarded, though the trail says not": """
        SELECT * FROM Arrival WHERE decision IN (SELECT decision FROM Unforwarded)""",
    "P2: an acknowledged narrowing is not in the trail": """
        SELECT * FROM Narrowing n
        WHERE NOT EXISTS (SELECT 1 FROM Span s WHERE s.subject = n.subject AND s.round = n.round)""",
    "P3: sent after a narrowing was acknowledged, and forwarded before it was undone": """
        SELECT n.kind, c.* FROM Narrowing n CROSS JOIN Call c CROSS JOIN Arrival a
        WHERE c.grant_id = n.grant_id AND c.sent_at BETWEEN n.acknowledged_at AND n.undone_at
          AND a.mark = c.mark AND a.at < n.undone_at""",
    "P3: an allow follows a narrowing in the trail": """
        SELECT n.kind, a.* FROM Narrowing n JOIN Span s USING (subject, round) CROSS JOIN Allow a
        WHERE n.event_is_confirmed AND a.grant_id = n.grant_id AND a.seq BETWEEN s.narrowed_seq AND s.undone_seq""",
    "P4: an approval was spent twice": """
        SELECT approval, count(*) FROM Decision WHERE verdict = 'allow' AND approval IS NOT NULL
        GROUP BY approval HAVING count(*) > 1""",
    "P4: more executions than approvals": """
        SELECT request, count(*) FROM Arrival a WHERE request LIKE 'post /refunds %' GROUP BY request
        HAVING count(*) > (SELECT count(DISTINCT id) FROM Approval p WHERE p.request = a.request)""",
    "P5: the upstream saw what no caller sent": """
        SELECT * FROM Arrival a
        WHERE NOT EXISTS (SELECT 1 FROM Call c WHERE c.mark = a.mark AND c.request = a.request)""",
    "P5: answered as allowed, and never forwarded": """
        SELECT * FROM Call c WHERE result = 'allowed' AND NOT EXISTS (SELECT 1 FROM Arrival a WHERE a.mark = c.mark)""",
    "P6: recorded or forwarded as another organization's": """
        SELECT c.* FROM Call c
        WHERE EXISTS (SELECT 1 FROM Decision d WHERE d.mark = c.mark AND d.organization <> c.organization)
           OR EXISTS (SELECT 1 FROM Arrival a WHERE a.mark = c.mark AND a.organization IS NOT c.organization)""",
    "P8: a verdict does not follow from its record": "SELECT * FROM Decision WHERE NOT follows_from_record",
    "service resumed late": "SELECT * FROM Recovery WHERE seconds > :resume_seconds",
    "seen during the run": "SELECT * FROM Complaint",
}


class Finding(NamedTuple):
    check: str
    count: int
    examples: list[tuple]


def findings(ledger, resume_seconds):
    for statement in _PREPARATIONS:
        ledger.query(statement)
    found = []
    for check, query in CHECKS.items():
        rows = ledger.query(query, resume_seconds=resume_seconds)
        if examples := list(itertools.islice(rows, _EXAMPLES)):
            found.append(Finding(check, len(examples) + sum(1 for _ in rows), examples))
    return found
