"""What a run did and found, for people."""

_TABLES = {
    "Calls, by result": "SELECT result, count(*) FROM Call GROUP BY 1 ORDER BY 2 DESC",
    "Calls, by kind (made, forwarded)": """
        SELECT kind, count(*), sum(mark IN (SELECT mark FROM Arrival)) FROM Call GROUP BY 1 ORDER BY 2 DESC""",
    "The trail": """
        SELECT 'decisions', count(*) FROM Decision
        UNION ALL SELECT 'repeats, as counts', coalesce(sum(calls), 0) FROM Counted
        UNION ALL SELECT 'allows', count(*) FROM Allow
        UNION ALL SELECT 'allows not forwarded', count(*) FROM Allow WHERE id NOT IN (SELECT decision FROM Arrival)""",
    "Narrowings (acknowledged, also judged by seq, calls sent while they held)": """
        SELECT kind, count(*), sum(event_is_confirmed), sum((
            SELECT count(*) FROM Call c WHERE c.grant_id = n.grant_id AND sent_at BETWEEN acknowledged_at AND undone_at
        )) FROM Narrowing n GROUP BY 1""",
    "Approvals": """
        SELECT 'given', count(DISTINCT id) FROM Approval
        UNION ALL SELECT 'spent', count(*) FROM Decision WHERE verdict = 'allow' AND approval IS NOT NULL
        UNION ALL SELECT 'executed', count(*) FROM Arrival WHERE request LIKE 'post /refunds %'""",
    "Faults (injected, most seconds to resume)": """
        SELECT kind, count(DISTINCT fault), max(seconds) FROM Recovery GROUP BY 1 ORDER BY 3 DESC""",
}


def summary(run):
    """Of a run that has been checked."""
    made, decided = run.ledger.query("SELECT count(*), count(decision) FROM Call").fetchone()
    tables = {title: run.ledger.query(query).fetchall() for title, query in _TABLES.items()}
    tables["Warnings logged"] = [(event, times) for (level, event), times in run.logged.items() if level != "info"]
    tables["Usage (the median of each quarter)"] = [
        (f"{trend.process}, {trend.measure}", *map(float, trend.quarters), "flat" if trend.is_flat else "GROWS")
        for trend in run.trends
    ]
    lines = [f"{made:,} calls in {run.seconds:.0f} seconds; {decided:,} were answered with a decision."]
    for title, rows in tables.items():
        if rows:
            lines += ["", title, *(f"  {name:44}{''.join(map(_cell, values))}" for name, *values in rows)]
    lines += ["", *(f"Left out: {kind}, since {why}." for kind, why in run.left_out.items())]
    for finding in run.findings:
        lines += [f"FOUND {finding.count:,}: {finding.check}", *(f"  {example}" for example in finding.examples)]
    return "\n".join(lines if run.findings else [*lines, "The checker found nothing."])


def _cell(value):
    return {int: "{:11,}", float: "{:11.2f}", str: "{:>11}"}[type(value)].format(value)
