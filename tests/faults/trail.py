"""The gateways' side of the story: the trail, verified and copied into the ledger."""

import asyncio
import math
from collections import defaultdict

import msgspec

from gateway.core.decide import decide, identity
from gateway.core.model import DecisionRecord
from gateway.core.reasons import Reason
from tests.faults.ledger import Complaint, Counted, Decision, Span, Unforwarded, mark_in

_DECISIONS = """
    SELECT t.id::text, seq, o.name, verdict, detail
    FROM remit.trail t JOIN remit.organizations o ON o.id = organization_id WHERE kind = 'decision'
"""
_UNFORWARDED = """
    SELECT encode(set_bit(uuid_send(id), 120, 0), 'hex')::uuid::text
    FROM remit.trail WHERE kind = 'outcome' AND detail ->> 'state' = 'not_forwarded'
"""
_COUNTED = "SELECT detail ->> 'decision_id', (detail ->> 'calls')::int FROM remit.trail WHERE kind = 'repeats'"
_EVENTS = "SELECT seq, reason, agent_id::text, detail FROM remit.trail WHERE kind = 'event' ORDER BY seq"
_decode = msgspec.json.Decoder(DecisionRecord).decode


async def verify(cluster, ledger):
    """Runs `remit trail verify` for each organization, each through another node."""
    host, commands = cluster.host, {}
    for node, (organization, token) in zip(cluster.nodes, cluster.admin_tokens.items(), strict=True):
        host.environment |= {"REMIT_URL": node.serving.admin_url, "REMIT_TOKEN": token}
        commands[organization] = host.start("trail", "verify")
    for organization, command in commands.items():
        while command.status is None:  # for as long as the trail's length takes
            await asyncio.sleep(0.1)
        if command.status:
            ledger.add(Complaint(f"the trail of {organization} does not verify: {(command.out + command.err)[:2000]}"))


async def copy(server, ledger):
    async with server.connected() as connection, connection.transaction():
        async for decision_id, seq, organization, verdict, detail in connection.cursor(_DECISIONS, prefetch=2000):
            record = _decode(detail)
            mark, approval = mark_in(record.call.traceparent), record.decision.approval
            stopped_for = record.decision.reason if verdict == "deny" and identity(record.call, record.facts) else None
            found = mark, verdict, approval and approval.id, follows(record), stopped_for
            ledger.add(Decision(decision_id, seq, organization, *found))
        for row in await connection.fetch(_COUNTED):
            ledger.add(Counted(*row))
        for (decision_id,) in await connection.fetch(_UNFORWARDED):
            ledger.add(Unforwarded(decision_id))
        for span in spans(await connection.fetch(_EVENTS)):
            ledger.add(span)


def follows(record):
    """Whether the record alone gives its verdict and reason again."""
    if record.decision.reason is Reason.CANNOT_DECIDE:
        return True
    again = decide(record.call, record.facts)
    return (again.verdict, again.reason) == (record.decision.verdict, record.decision.reason)


def spans(events):
    """A narrowing that had to be repeated counts from its last event, until the first that undoes it."""
    found = defaultdict(list)
    for seq, action, agent_id, detail in events:
        subject, narrows = _meaning(action, agent_id, msgspec.json.decode(detail))
        its = found[subject]
        is_open = its and its[-1].undone_seq == math.inf
        if is_open:
            its[-1] = its[-1]._replace(narrowed_seq=seq) if narrows else its[-1]._replace(undone_seq=seq)
        elif narrows:
            its.append(Span(subject, len(its), seq, math.inf))
    return [span for its in found.values() for span in its]


def _meaning(action, agent_id, detail):
    """Whom an event is about, and whether it narrows or else restores."""
    match action:
        case "person_changed":
            return detail["person"]["id"], detail["person"]["role"] == "member"
        case "agent_edited":
            return agent_id, detail["agent"]["status"] == "suspended"
        case "tool_disabled" | "agent_quarantined" | "agent_revoked":
            return agent_id, True
        case "tool_enabled" | "quarantine_lifted":
            return agent_id, False
        case "session_ended":
            return detail["session_id"], True
        case "credential_revoked":
            return detail["prefixes"][0], True
    return None, False
