"""What an expression takes each field for, found by following the field to wherever it is compared or converted.

CEL finds values of two types unequal, without an error, where an upstream may well take one for the other.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import product

from gateway.core.http.fields import FieldPath
from gateway.core.rules.tree import Form, Node

CONVERSIONS = ("double", "int", "uint")

# Steps of a path, beside names.
EACH = "*"  # every item of a list, or every key of an object
ANY = "**"  # every item of a list, or every value of an object


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "a number"
    BOOLEAN = "true or false"
    DECIMAL = "a number, or one written in plain digits"
    LIST = "a list"
    OBJECT = "an object"
    SIZED = "text or a list"


_SCALARS = {"string": Kind.TEXT, "number": Kind.NUMBER, "bool": Kind.BOOLEAN}
_ITEM, _KEY, _VALUE = "item", "key", "value"


@dataclass(frozen=True, slots=True)
class Demands:
    kinds: tuple[tuple[FieldPath, Kind], ...]  # of fields, and of what is inside them
    alike: tuple[tuple[FieldPath, FieldPath], ...]  # compared with each other
    converts_computed_text: bool  # which no look at the fields can vouch for


@dataclass(frozen=True, slots=True)
class _Origin:
    """What a value may be: a field, something of a known kind, or, with neither, what is computed from fields."""

    path: FieldPath | None = None
    kind: Kind | None = None
    held_as: tuple[str, ...] = ()  # in lists and maps that the expression builds, from the outside in


_Origins = list[_Origin]


def demands_of(tree: Node) -> Demands:
    """Raises ValueError."""
    flow = _Flow()
    flow.follow(tree, {"args": [_Origin(path=())]})
    return flow.demands()


class _Flow:
    def __init__(self) -> None:
        self._kinds: list[tuple[FieldPath, Kind]] = []
        self._alike: list[tuple[FieldPath, FieldPath]] = []
        self._objects: set[FieldPath] = set()
        self._converts_computed_text = False

    def demands(self) -> Demands:
        """What is searched, looped over or measured is an object only if the expression shows that it means one."""
        kinds = dict.fromkeys(
            (path, Kind.OBJECT if kind in (Kind.LIST, Kind.SIZED) and path in self._objects else kind)
            for path, kind in self._kinds
            if path[:1] not in ((), (EACH,))  # `args` itself, and its names
        )
        for path, _ in kinds:
            if EACH not in path and sum((path, kind) in kinds for kind in _SCALARS.values()) > 1:
                name = ".".join(("args", *path))
                raise ValueError(f"{name} is compared with values of two types; compare string({name}) with text")
        return Demands(tuple(kinds), tuple(dict.fromkeys(self._alike)), self._converts_computed_text)

    def follow(self, node: Node, scope: Mapping[str, _Origins]) -> _Origins:
        if node.form is Form.LOOP:
            return self._loop(node, scope)
        parts = [self.follow(part, scope) for part in node.parts]
        match node.form:
            case Form.VARIABLE if node.name in scope:
                return scope[node.name]
            case Form.MEMBER:
                members = self._members(parts[0], node.name)
                return _of_type("bool") if node.is_test else members
            case Form.LIST:
                return _held(_ITEM, parts)
            case Form.MAP:
                return _held(_KEY, parts[::2]) + _held(_VALUE, parts[1::2])
            case Form.CALL:
                return list(dict.fromkeys(self._call(node, parts, scope)))
        return _of_type(node.type)

    def _loop(self, node: Node, scope: Mapping[str, _Origins]) -> _Origins:
        over, start, step, result = node.parts
        items = self._each(self.follow(over, scope))
        gathered = self.follow(step, {**scope, node.name: items, node.accumulator: self.follow(start, scope)})
        return self.follow(result, {**scope, node.accumulator: gathered})

    def _call(self, node: Node, parts: list[_Origins], scope: Mapping[str, _Origins]) -> _Origins:
        match node.name:
            case "_?_:_":
                return parts[1] + parts[2]
            case "_[_]":
                return self._indexed(parts[0], node.parts[1], parts[1])
            case "_==_" | "_!=_":
                self._compare(*parts)
                self._note_a_test_for_a_map(node, scope)
            case "@in":
                self._compare(parts[0], self._each(parts[1]))
            case "size":
                self._demand(parts[0], Kind.SIZED)
            case name if name in CONVERSIONS:
                self._demand(parts[0], Kind.DECIMAL)
                self._converts_computed_text |= any(not each.path and each.kind is not Kind.NUMBER for each in parts[0])
        passed_on = [origin for part in parts for origin in part]
        if node.type == "dyn":
            return [*passed_on, _Origin()]
        return passed_on if node.type.startswith("list") and node.name != "split" else _of_type(node.type)

    def _note_a_test_for_a_map(self, comparison: Node, scope: Mapping[str, _Origins]) -> None:
        """As in `type(args.labels) == map`."""
        for one, other in (comparison.parts, comparison.parts[::-1]):
            if (one.form, one.name, other.form, other.name) == (Form.CALL, "type", Form.VARIABLE, "map"):
                self._objects.update(_paths(self.follow(one.parts[0], scope)))

    def _indexed(self, holders: _Origins, index: Node, keys: _Origins) -> _Origins:
        if index.form is Form.CONSTANT and index.type == "string":
            return self._members(holders, ANY if index.name == EACH else index.name)
        for path in _paths(holders):
            if index.type == "string" or _Origin((*path, EACH)) in keys:
                self._objects.add(path)
        return _inside(holders, EACH if index.type == "number" else ANY, _ITEM, _VALUE)

    def _members(self, holders: _Origins, name: str) -> _Origins:
        self._objects.update(_paths(holders))
        return _inside(holders, name, _VALUE)

    def _each(self, holders: _Origins) -> _Origins:
        self._demand(holders, Kind.LIST)
        return _inside(holders, EACH, _ITEM, _KEY)

    def _compare(self, left: _Origins, right: _Origins) -> None:
        self._alike += [(one, other) for one, other in product(_paths(left), _paths(right)) if one != other]
        for ones, others in ((left, right), (right, left)):
            for other in others:
                if other.held_as:
                    self._demand(ones, Kind.LIST if other.held_as[0] == _ITEM else Kind.OBJECT)
                elif other.kind:
                    self._demand(ones, other.kind)
        if any(origin.held_as for origin in (*left, *right)):
            self._compare(_inside(left, ANY, _ITEM, _VALUE), _inside(right, ANY, _ITEM, _VALUE))

    def _demand(self, origins: _Origins, kind: Kind) -> None:
        self._kinds += [(path, kind) for path in _paths(origins)]


def _paths(origins: _Origins) -> list[FieldPath]:
    return [origin.path for origin in origins if origin.path is not None and not origin.held_as]


def _of_type(name: str) -> _Origins:
    if name.startswith("list of "):
        return _held(_ITEM, [_of_type(name.removeprefix("list of "))])
    return [_Origin(kind=_SCALARS[name])] if name in _SCALARS else []


def _held(role: str, parts: Iterable[_Origins]) -> _Origins:
    return [replace(origin, held_as=(role, *origin.held_as)) for part in parts for origin in part]


def _inside(holders: _Origins, step: str, *roles: str) -> _Origins:
    built = [replace(each, held_as=each.held_as[1:]) for each in holders if each.held_as and each.held_as[0] in roles]
    computed = [each for each in holders if each == _Origin()]
    return [*(_Origin((*path, step)) for path in _paths(holders)), *built, *computed]
