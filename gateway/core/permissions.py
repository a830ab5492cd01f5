"""Permissions such as `crm:write`. A role may hold `crm:*` or `*`; write does not imply read."""

from collections.abc import Collection, Iterable

from gateway.core.model import Person

EVERYTHING = "*"
MANAGE_WORKLOADS = "workloads:manage"
MANAGE_PEOPLE = "people:manage"
DECIDE_APPROVALS = "approvals:decide"
READ_TRAIL = "trail:read"

_WORD = "[a-z0-9][a-z0-9_.-]{0,63}"
PERMISSION_PATTERN = f"^{_WORD}:{_WORD}$"
GRANT_PATTERN = rf"^(\*|{_WORD}:(\*|{_WORD}))$"


def holds(held: Collection[str], wanted: str) -> bool:
    return wanted in held or EVERYTHING in held or f"{wanted.partition(':')[0]}:*" in held


def covers(held: Collection[str], wanted: Iterable[str]) -> bool:
    return all(holds(held, permission) for permission in wanted)


def may_approve(person: Person, delegator_id: str | None, permission: str | None, self_approval: bool) -> bool:
    """Asked twice: when a person answers, and again when the approval is spent."""
    return (
        not person.offboarded
        and (self_approval if person.id == delegator_id else holds(person.permissions, DECIDE_APPROVALS))
        and (permission is None or holds(person.permissions, permission))
    )
