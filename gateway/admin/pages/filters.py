"""How templates show an agent's text, a time and a person's reach."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from gateway.control.sign_in import Me
from gateway.core import permissions
from gateway.core.display import indented, visible
from gateway.core.mcp.routes import is_mcp
from gateway.store.approvals import Approval

_DIGEST = re.compile(r"#[0-9a-f]{64}$")


def without_digest(resource: str) -> str:
    """A default resource ends in the call's digest, which says nothing to a person."""
    return _DIGEST.sub("", resource)


def resource_of(approval: Approval) -> str:
    """An approval that was issued ahead has no digest, and its resource is all that there is to read."""
    return approval.resource.removesuffix(f"#{approval.digest}") if approval.digest else approval.resource


def in_utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def roughly(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 7200 else f"{seconds // 3600} h"


def is_past(moment: datetime) -> bool:
    return moment <= datetime.now(UTC)


def holds(me: Me, permission: str) -> bool:
    """Only for what a page offers; `control` decides what is done."""
    return permissions.holds(me.permissions, permission)


ALL: dict[str, Callable[..., Any]] = {
    show.__name__: show
    for show in (visible, indented, without_digest, resource_of, in_utc, roughly, is_past, holds, is_mcp)
}
