"""A second decider, written from the design and sharing no logic with `gateway.core.decide`.

It is slow and flat on purpose: it lists everything that is wrong with a call, then picks the worst.
"""

import re
from datetime import timedelta

from tests.core.cases import CONDITIONS

VERDICTS = ["allow", "step_up", "deny", "quarantine", "revoke"]
CLOSED = [("api", "mcp"), ("api", "mcp_gateway"), ("mcp", "http")]


def reference(call, facts):
    """The verdict and the reason, as words."""
    wrong = list(identity(call, facts))
    if wrong:
        return wrong[0]
    if call.flaw:
        return "deny", call.flaw.reason
    if call.surface in ("gateway", "mcp_gateway"):  # asking about oneself, for a list or for a session is no tool
        return "allow", "allowed"
    for check in (declared, enabled, session, authority, rules, presence):
        wrong += check(call, facts)
    for verdict in reversed(VERDICTS):
        for finding in wrong:
            if finding[0] == verdict:
                return finding
    return "allow", "allowed"


def holds(person, permission):
    return permission is None or bool({"*", permission, permission.split(":")[0] + ":*"} & set(person.permissions))


def identity(call, facts):
    """The design names no order here. What is permanent goes first, so that no advice sends an agent in a circle."""
    if facts.agent.revoked:
        yield "deny", "agent_revoked"
    if facts.credential.revoked:
        yield "deny", "credential_revoked"
    if facts.credential.expires_at <= facts.now:
        yield "deny", "credential_expired"
    if facts.delegator is None or facts.delegator.offboarded:
        yield "revoke", "delegator_gone"
    if (facts.credential.kind, call.surface) in CLOSED:
        yield "deny", "wrong_surface"
    if facts.agent.quarantined:
        yield "deny", "agent_quarantined"
    if facts.agent.suspended:
        yield "deny", "agent_suspended"


def declared(call, facts):
    if call.upstream is None:
        yield "deny", "unknown_upstream"
        return
    if call.route_refused:
        yield "deny", "route_refused"
        return
    of_upstream = [each for each in facts.declarations if each.tool.startswith(call.upstream + "_")]
    standing = [each for each in of_upstream if each.withdrawn_at is None]
    lately = [each for each in of_upstream if each.withdrawn_at and facts.now - each.withdrawn_at < timedelta(hours=12)]
    name = call.tool and call.tool.name
    if name in [each.tool for each in standing] or (call.tool and call.tool.ambient and standing):
        return
    if any(each.tool == name or remembers(each, call) for each in standing + lately) or (
        call.tool and call.tool.ambient and lately
    ):
        yield "deny", "tool_withdrawn"
    elif facts.redirected or call.method == "resources/read":
        yield "deny", "route_refused"
    else:
        yield "quarantine", "tool_undeclared"


def remembers(declaration, call):
    if call.tool and not declaration.left_catalogue:
        return False
    asked = f"{call.method} {call.path}"
    if call.method in ("tools/call", "prompts/get"):  # by the upstream's name for it, or by the catalogue's
        name = call.path[1:]
        return f"{call.method} {name}" in declaration.routes or declaration.tool == f"{call.upstream}_{name}"
    return any(re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", route), asked) for route in declaration.routes)


def enabled(call, facts):
    if call.tool and any(each.tool == call.tool.name and each.disabled for each in facts.declarations):
        yield "deny", "tool_disabled"


def session(call, facts):
    if call.session_id and (facts.session is None or facts.session.id != call.session_id):
        yield "quarantine", "session_foreign"
    elif facts.session is None:
        yield "deny", "session_required"
    elif facts.session.ended:
        yield "deny", "session_ended"
    elif facts.session.expires_at <= facts.now:
        yield "deny", "session_expired"


def authority(call, facts):
    if call.tool is None:
        return
    if call.tool.permission not in (None, *facts.agent.delegation):
        yield "deny", "not_delegated"
    if not holds(facts.delegator, call.tool.permission):
        yield "deny", "delegator_lacks_permission"
    if call.tool.effect != "read" and not facts.credential.writes_enabled:
        yield "deny", "writes_off"


def verdicts_of_rules(call):
    for rule in call.tool.rules if call.tool else ():
        try:
            if CONDITIONS[rule.when](call.args):
                yield rule.then
        except KeyError, TypeError:
            yield "error"


def rules(call, facts):
    for verdict in verdicts_of_rules(call):
        if verdict != "step_up":
            yield ("deny", "rule_error") if verdict == "error" else (verdict, "rule")
    if call.tool and not call.continues:
        for position, limit in enumerate(call.tool.limits):
            if facts.usage[position] + 1 > limit.calls:
                yield "deny", "rate_limited"


def needs_approval(call):
    if call.tool is None or call.continues:  # whatever had to be approved was, in the first round
        return False
    return call.tool.effect == "irreversible" or call.names_approval or "step_up" in verdicts_of_rules(call)


def presence(call, facts):
    if not needs_approval(call):
        return
    current = [
        each
        for each in facts.approvals
        if (each.tool, each.resource) == (call.tool.name, call.resource)
        and each.digest in (None, call.digest)
        and each.expires_at > facts.now
    ]
    usable = [each for each in current if each.status == "approved" and has_enough_approvers(each, call, facts)]
    if any(each.status == "denied" for each in current):
        yield "deny", "approval_denied"
    elif call.names_approval and not any(each.named for each in usable):
        yield "deny", "approval_invalid"
    elif usable and call.hung_up:
        yield "step_up", "approval_required"
    elif not usable:
        if facts.open_approvals >= 20 and not any(each.status == "pending" for each in current):
            yield "deny", "too_many_approvals"
        elif call.no_room and not any(each.status == "pending" for each in current):
            yield "deny", "stored_requests_full"
        else:
            yield "step_up", "approval_required"


def has_enough_approvers(approval, call, facts):
    first, second = approval.first_approver, approval.approver
    if call.tool.approvers == 1:
        return may_approve(first, call, facts) or may_approve(second, call, facts)
    return may_approve(first, call, facts) and may_approve(second, call, facts) and first.id != second.id


def may_approve(person, call, facts):
    if person is None or person.offboarded:
        return False
    if person.id == facts.delegator.id and not call.tool.self_approval:
        return False
    return (person.id == facts.delegator.id or holds(person, "approvals:decide")) and holds(
        person, call.tool.permission
    )
