"""The attributes that Remit keeps. The library reads, patches and describes them, and drops all others."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import Field, ValidationError
from scim2_models import (
    URN,
    CaseExact,
    ComplexAttribute,
    Error,
    Meta,
    Mutability,
    Name,
    Reference,
    Required,
    Resource,
    SCIMException,
    ScimPolicy,
    Uniqueness,
)

from gateway.admin.scim.wire import Malformed
from gateway.core.text import storable

_LONGEST_NAME = 256
_AS_DIRECTORIES_SEND_IT = ScimPolicy(
    unknown=ScimPolicy.Unknown.ignore,
    remove_value_as_filter=ScimPolicy.RemoveValue.apply,
    unmatched_path_filter=ScimPolicy.UnmatchedPathFilter.create,
)


class Email(ComplexAttribute):
    # Any text: the library's own model refuses company domains such as corp.local.
    value: str | None = None
    display: str | None = None
    type: str | None = Field(None, examples=["work", "home", "other"])
    primary: bool | None = None


class User(Resource[Any]):
    """A person."""

    __schema__ = URN("urn:ietf:params:scim:schemas:core:2.0:User")

    user_name: Annotated[str | None, Uniqueness.server, Required.true] = None
    name: Name | None = None
    display_name: str | None = None
    active: bool | None = None
    emails: list[Email] | None = None


class Member(ComplexAttribute):
    value: Annotated[str | None, Mutability.immutable, CaseExact.true] = None
    ref: Annotated[Reference["User"] | None, Mutability.immutable] = Field(  # noqa: UP037
        None, serialization_alias="$ref", validation_alias="$ref"
    )


class Group(Resource[Any]):
    """People, who may have a role by being in it."""

    __schema__ = URN("urn:ietf:params:scim:schemas:core:2.0:Group")

    display_name: Annotated[str | None, Uniqueness.server, Required.true] = None
    members: list[Member] | None = None


@contextmanager
def reading() -> Iterator[None]:
    """Around whatever gives the library something that a directory sent."""
    try:
        with _AS_DIRECTORIES_SEND_IT:
            yield
    except ValidationError as invalid:
        error = Error.from_validation_errors(invalid)[0]
        raise Malformed(error.scim_type, error.detail or "The request is not valid.") from None
    except SCIMException as invalid:
        raise Malformed(invalid.scim_type, invalid.detail) from None
    except RecursionError:
        raise Malformed("invalidSyntax", "The request is nested too deeply.") from None


def checked_name(attribute: str, text: str | None) -> str:
    name = storable(text or "")
    if not name.strip() or len(name) > _LONGEST_NAME:
        raise Malformed("invalidValue", f"{attribute} must have 1 to {_LONGEST_NAME} characters.")
    return name


def external_id_of(resource: Resource[Any]) -> str | None:
    return checked_name("externalId", resource.external_id) if resource.external_id else None


def meta(base_url: str, kind: str, resource_id: UUID, created: datetime, modified: datetime) -> Meta:
    location = f"{base_url}/{kind}s/{resource_id}"
    return Meta(resource_type=kind, created=created, last_modified=modified, location=location)
