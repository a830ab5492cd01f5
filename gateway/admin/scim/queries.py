"""A search that the library has parsed, as one that the database can answer from its indexes."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web
from scim2_models import ResponseParameters, SearchRequest
from scim2_models.path import CompareOperator, Comparison, FilterNode, LogicalExpr, LogicalOperator, ValuePath

from gateway.admin.scim import models
from gateway.admin.scim.wire import Call, Malformed, listing
from gateway.core.text import fold, storable
from gateway.store.directory import Found, Search

MOST_RESULTS = 200

_LONGEST_SEARCH = 8192
_MOST_TERMS = 8
_MOST_SKIPPED = 2**31

# By attribute, in lower case: the store's field, and how to read its value. None is for one that selects nothing.
Fields = Mapping[str, tuple[str, Callable[[Any], object]] | None]


@dataclass(frozen=True, slots=True)
class Kind:
    fields: Fields
    find: Callable[[Call, Search, ResponseParameters[Any]], Awaitable[Found[dict[str, Any]]]]


def exactly(value: object) -> str:
    return storable(str(value))


def in_any_case(value: object) -> str:
    return fold(exactly(value))


def wanted_attributes(call: Call) -> ResponseParameters[Any]:
    with models.reading():
        return ResponseParameters.model_validate(_query(call))


async def answer(call: Call, *kinds: Kind) -> web.Response:
    """Lists one kind after another, as far as they have all the attributes that the filter names."""
    sent = await call.body(_LONGEST_SEARCH) if call.request.method == "POST" else _query(call)
    with models.reading():
        asked: SearchRequest[Any] = SearchRequest.model_validate(sent)
        terms = list(_terms(asked.filter.ast)) if asked.filter else []
    searched = [kind for kind in kinds if all(attribute in kind.fields for attribute, _ in terms)]
    if len(terms) > _MOST_TERMS or not searched:
        names = ", ".join(sorted({attribute for kind in kinds for attribute in kind.fields}))
        raise Malformed("invalidFilter", f"A filter may have {_MOST_TERMS} terms, on: {names}.")
    skip = min(asked.start_index_0 or 0, _MOST_SKIPPED)
    most = MOST_RESULTS if asked.count is None else min(asked.count, MOST_RESULTS)
    shown: list[dict[str, Any]] = []
    total = 0
    for kind in searched:
        equal = [(field[0], field[1](value)) for attribute, value in terms if (field := kind.fields[attribute])]
        found = await kind.find(call, Search(equal, max(skip - total, 0), most - len(shown)), asked)
        shown += found.items
        total += found.total
    return listing(shown, total, skip)


def _query(call: Call) -> dict[str, str]:
    return {name: value for name, value in call.request.query.items() if value}


def _terms(node: FilterNode, within: str = "") -> Iterator[tuple[str, object]]:
    match node:
        case LogicalExpr(op=LogicalOperator.and_):
            for term in node.terms:
                yield from _terms(term, within)
        case ValuePath():
            yield from _terms(node.val_filter, f"{node.attr_path.attr}.")
        case Comparison(op=CompareOperator.eq, attr_path=path) if node.value is not None:
            yield f"{within}{path.attr}{f'.{path.sub_attr}' if path.sub_attr else ''}".lower(), node.value
        case _:
            raise Malformed("invalidFilter", "A filter may use only 'eq' and 'and'.")
