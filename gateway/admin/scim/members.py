"""Takes a group's members out of a request, as a change to a set of ids.

The library would make a model of each member and copy them all for each patch, which takes seconds for thousands.
"""

from typing import Any
from uuid import UUID

from scim2_models import Context, PatchOp, PatchOperation, Path
from scim2_models.path import CompareOperator, Comparison, FilterNode, LogicalExpr, LogicalOperator

from gateway.admin.scim.models import Group
from gateway.admin.scim.wire import Malformed, as_id
from gateway.control.directory_groups import Membership

_MOST_OPERATIONS = 1000
_MOST_OTHER_OPERATIONS = 20
_KEYS = ("members", f"{Group.__schema__}:members".lower())
_Op = PatchOperation.Op


def from_resource(sent: dict[str, Any]) -> Membership:
    """Removes them from `sent`."""
    membership = Membership(nobody_else=True)
    for members in _taken(sent):
        membership.add(_ids(members))
    return membership


def from_patch(sent: dict[str, Any]) -> tuple[Membership, PatchOp[Group] | None]:
    """With the patch that is left for the group's other attributes."""
    if any(isinstance(value, list) and len(value) > _MOST_OPERATIONS for value in sent.values()):
        raise Malformed("tooMany", f"A patch may have {_MOST_OPERATIONS} operations.")
    operations = PatchOp[Group].model_validate(sent).operations
    if not operations:
        raise Malformed("invalidValue", "A patch needs Operations.")
    membership, others = Membership(), []
    for operation in operations:
        path = Path[Group](operation.path or "")
        binding = path.resolve()
        if binding and binding.field_name == "members":
            _apply(membership, operation, path)
            continue
        if path.model is Group and operation.op != _Op.remove and isinstance(operation.value, dict):
            for members in _taken(operation.value):
                (membership.add if operation.op == _Op.add else membership.replace)(_ids(members))
        others.append(operation.model_dump())
    if len(others) > _MOST_OTHER_OPERATIONS:
        raise Malformed("tooMany", f"A patch may have {_MOST_OTHER_OPERATIONS} operations without the path members.")
    rest = {"schemas": [PatchOp.__schema__], "Operations": others}
    return membership, PatchOp[Group].model_validate(rest, scim_ctx=Context.RESOURCE_PATCH_REQUEST) if others else None


def _apply(membership: Membership, operation: PatchOperation[Group], path: Path[Group]) -> None:
    binding = path.resolve()
    if (binding and binding.sub_field_name) or (path.value_filter and operation.op != _Op.remove):
        raise Malformed("mutability", "A member can only be added or removed.")
    if path.value_filter:
        membership.remove(_selected(path.value_filter))
    elif operation.op == _Op.remove:
        # Entra says whom to remove in a value. Without one, it is everyone.
        if operation.value is None:
            membership.replace(set())
        else:
            membership.remove(_ids(operation.value))
    elif "value" not in operation.model_fields_set:
        raise Malformed("invalidValue", "This operation needs a value.")
    else:
        (membership.add if operation.op == _Op.add else membership.replace)(_ids(operation.value))


def _selected(node: FilterNode) -> set[UUID]:
    match node:
        case LogicalExpr(op=LogicalOperator.or_):
            return {person for term in node.terms for person in _selected(term)}
        case Comparison(op=CompareOperator.eq) if str(node.attr_path).lower() == "value":
            return {as_id(node.value)}
    raise Malformed("invalidFilter", "Members are selected only by 'value eq', joined with 'or'.")


def _taken(sent: dict[str, Any]) -> list[Any]:
    return [sent.pop(key) for key in list(sent) if key.lower() in _KEYS]


def _ids(members: Any) -> set[UUID]:
    return {_id(member) for member in (members if isinstance(members, list) else [] if members is None else [members])}


def _id(member: Any) -> UUID:
    for key, value in member.items() if isinstance(member, dict) else ():
        if key.lower() == "value" and isinstance(value, str):
            return as_id(value)
    raise Malformed("invalidValue", 'Each member must be an object such as {"value": "<id>"}.')
