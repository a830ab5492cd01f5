"""One file of a description as plain data, with its nesting bounded."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from gateway.catalogue.problems import InvalidFile, Problem
from gateway.catalogue.yaml_file import MAX_DEPTH, parse_yaml


def parse(name: Path, content: bytes) -> Any:
    """Raises InvalidFile."""
    too_deep = InvalidFile(Problem(name, 0, f"nested more than {MAX_DEPTH} deep"))
    try:
        data = json.loads(content, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except _Repeated as repeated:
        raise InvalidFile(Problem(name, 0, f"the key {repeated} is given twice in one object; keep one")) from None
    except ValueError as error:
        if name.suffix.lower() == ".json" and isinstance(error, json.JSONDecodeError):
            raise InvalidFile(Problem(name, error.lineno, f"not valid JSON ({error.msg})")) from None
        data = parse_yaml(name, content, all_json=True).data
    if _is_too_deep(data):  # aliases can stack what is shallow as written
        raise too_deep
    return data


class _Repeated(Exception):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Or else one of two operations would vanish."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _Repeated(Counter(key for key, _ in pairs).most_common(1)[0][0][:100])
    return members


def _is_too_deep(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        containers = {id(value): value for value in level if isinstance(value, dict | list)}.values()
        level = [inner for value in containers for inner in (value.values() if isinstance(value, dict) else value)]
    return bool(level)
