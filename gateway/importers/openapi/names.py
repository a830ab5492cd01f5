"""Keys for tools and groups. Agents declare a tool by its key, so a key depends on its own operation alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from gateway.catalogue.groups import full_name
from gateway.catalogue.tools import MAX_TOOL_NAME
from gateway.core.model import MAX_DECLARED_TOOLS
from gateway.importers.drafts import marked
from gateway.importers.openapi.operations import Operation

_KEY = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+[a-z]*")
_PLAIN_ID = re.compile(r"[A-Za-z0-9][\w./ -]*", re.ASCII)
# Two such paths never give the same words.
_PLAIN_PATH = re.compile(r"(?:/(?!by(?:/|$))[A-Za-z0-9-]+|/\{[A-Za-z0-9]+\})+")
_LONGEST_PART = len("-write-999")


def words_of(name: str) -> str:
    """`X-ApiKey` is `x api key`."""
    return " ".join(_WORD.findall(name[:500])).lower()


def keys_for(upstream: str, operations: Sequence[Operation], taken: Collection[str] = ()) -> list[str]:
    """A key that several would get goes to none of them, unless it is exactly the id of just one."""
    room = MAX_TOOL_NAME - len(upstream) - 1
    wanted = [_own_key(operation, room) for operation in operations]
    claims, ids = Counter(wanted), Counter(operation.id for operation in operations)
    return [
        key
        if key not in taken and (claims[key] == 1 or (key == operation.id and ids[key] == 1))
        else marked(key, f"{operation.method} {operation.path}", room)
        for key, operation in zip(wanted, operations, strict=True)
    ]


def _own_key(operation: Operation, room: int) -> str:
    if words := _joined(operation.id, "_"):
        key, identity = operation.id if _KEY.fullmatch(operation.id) else words, operation.id
        is_plain = _PLAIN_ID.fullmatch(operation.id)
    else:
        key = _joined(f"{operation.method.lower()} {operation.path.replace('{', ' by ')}", "_")
        identity, is_plain = f"{operation.method} {operation.path}", _PLAIN_PATH.fullmatch(operation.path)
    return key if is_plain and len(key) <= room else marked(key, identity, room)


def _joined(text: str, separator: str) -> str:
    return separator.join(re.findall(r"[A-Za-z0-9][\w-]*", text, re.ASCII))


def groups_of(upstream: str, tags: Mapping[str, Sequence[str]], reads: Collection[str]) -> dict[str, list[str]]:
    """`tags` are by tool."""
    members = defaultdict[str, list[str]](list)
    for key, its_tags in tags.items():
        for tag in dict.fromkeys(its_tags):
            members[tag].append(key)
    room = MAX_TOOL_NAME - len(full_name(upstream, "")) - _LONGEST_PART
    groups: dict[str, list[str]] = {}
    for tag, keys in sorted(members.items()):
        name = _joined(tag, "-").lower()
        parts = dict(_parts(keys, reads))
        if not name or len(name) > room or any(name + suffix in groups for suffix in parts):
            name = marked(name or "tag", tag, room)
        groups |= {name + suffix: part for suffix, part in parts.items()}
    return groups


def _parts(keys: list[str], reads: Collection[str]) -> Iterator[tuple[str, list[str]]]:
    """An agent could not declare a larger group, so it is split: by effect, and then by number."""
    if len(keys) <= MAX_DECLARED_TOOLS:
        yield "", keys
        return
    for suffix, is_read in (("-read", True), ("-write", False)):
        half = [key for key in keys if (key in reads) is is_read]
        starts = range(0, len(half), MAX_DECLARED_TOOLS)
        for number, start in enumerate(starts, 1):
            yield suffix + (f"-{number}" if len(starts) > 1 else ""), half[start : start + MAX_DECLARED_TOOLS]
