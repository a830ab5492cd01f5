"""An upstream's `groups:`: names for several of its tools, which are expanded when an agent declares them."""

from collections.abc import Collection, Sequence

from gateway.catalogue.tools import MAX_TOOL_NAME
from gateway.core.model import MAX_DECLARED_TOOLS


def full_name(upstream: str, group: str) -> str:
    """No tool's key opens with _, so no change to the file can turn a tool's name into a group's."""
    return f"{upstream}__{group}"


def members_of(upstream: str, group: str, listed: Sequence[str], known: Collection[str]) -> tuple[str, ...]:
    """By their full names. Raises ValueError."""
    if len(name := full_name(upstream, group)) > MAX_TOOL_NAME:
        raise ValueError(f"its full name, {name}, is over {MAX_TOOL_NAME} characters; shorten it")
    if unknown := [key for key in listed if key not in known]:
        raise ValueError(f"this upstream has no tool named {unknown[0]}; remove it from the group")
    if not 0 < len(set(listed)) <= MAX_DECLARED_TOOLS:
        raise ValueError(f"a group holds 1 to {MAX_DECLARED_TOOLS} tools, the most that an agent can declare")
    return tuple(f"{upstream}_{key}" for key in dict.fromkeys(listed))
