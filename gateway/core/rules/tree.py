"""The tree that the CEL compiler made of an expression, with the types that it found.

The library gives it out only as a `cel.expr.CheckedExpr` in protobuf's wire format, whose field numbers are used here.
"""

from collections import defaultdict
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

_Message = defaultdict[int, list[Any]]

_FIXED_SIZES = {1: 8, 5: 4}
_PRIMITIVES = {1: "bool", 2: "number", 3: "number", 4: "number", 5: "string"}


class Form(Enum):
    CONSTANT = auto()  # `name` is its text, if it is a string
    VARIABLE = auto()
    MEMBER = auto()
    CALL = auto()  # an operator too; a method's receiver is the first part
    LIST = auto()
    MAP = auto()  # keys and values by turns
    LOOP = auto()  # the parts are its range, and the start, the step and the result of its accumulator


@dataclass(frozen=True, slots=True)
class Node:
    form: Form
    type: str  # bool, number, string, dyn, map, other, or `list of` one of these
    name: str = ""
    parts: tuple[Node, ...] = ()
    accumulator: str = ""
    is_test: bool = False  # of a member inside `has`


def tree_of(serialized: bytes) -> Node:
    checked = _message(_message(serialized)[2][0])
    types = {entry[1][0]: _type(entry[2][0]) for entry in map(_message, checked[3])}
    return _node(checked[4][0], types)


def _node(data: bytes, types: dict[int, str]) -> Node:
    expression = _message(data)
    of_type = types.get(expression.pop(2)[0], "dyn")
    ((number, (content,)),) = expression.items()
    inner = _message(content)

    def text(field: int) -> str:
        return b"".join(inner[field]).decode()

    def parts(*fields: int, of: _Message = inner) -> tuple[Node, ...]:
        return tuple(_node(part, types) for field in fields for part in of[field])

    match number:
        case 3:
            return Node(Form.CONSTANT, of_type, text(6))
        case 4:
            return Node(Form.VARIABLE, of_type, text(1))
        case 5:
            return Node(Form.MEMBER, of_type, text(2), parts(1), is_test=any(inner[3]))
        case 6:
            return Node(Form.CALL, of_type, text(2), parts(1, 3))
        case 7:
            return Node(Form.LIST, of_type, parts=parts(1))
        case 8:
            return Node(Form.MAP, of_type, parts=sum((parts(3, 4, of=_message(entry)) for entry in inner[2]), ()))
        case 9:
            return Node(Form.LOOP, of_type, text(1), parts(2, 4, 6, 7), text(3))
    raise ValueError("it uses a part of CEL that Remit cannot check; write it otherwise")


def _type(data: bytes) -> str:
    found = _message(data)
    if 3 in found:
        return _PRIMITIVES.get(found[3][0], "other")
    if 6 in found:
        return f"list of {_type(_message(found[6][0])[1][0])}"
    return "dyn" if 1 in found else "map" if 7 in found else "other"


def _message(data: bytes) -> _Message:
    fields: _Message = defaultdict(list)
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        field, wire_type = divmod(tag, 8)
        if wire_type in _FIXED_SIZES:
            at += _FIXED_SIZES[wire_type]
            continue
        number, at = _varint(data, at)
        if wire_type == 0:
            fields[field].append(number)
        else:
            fields[field].append(data[at : at + number])
            at += number
    return fields


def _varint(data: bytes, start: int) -> tuple[int, int]:
    end = next(at for at in range(start, len(data)) if data[at] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[start:end])), end
