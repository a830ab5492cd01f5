"""The kinds of value that people send."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gateway.catalogue.values import ORGANIZATION_PATTERN
from gateway.control import ownership, passwords
from gateway.core.model import AGENT_KEY_PATTERN, MAX_DECLARED_TOOLS, MAX_PURPOSE_LENGTH
from gateway.core.permissions import GRANT_PATTERN, PERMISSION_PATTERN
from gateway.core.text import storable

MAX_PERMISSIONS = 256


def _not_an_id(key: str) -> str:
    if ownership.looks_like_an_id(key):
        raise ValueError("a key must not look like an id")
    return key


def _restore_plus(value: Any) -> Any:
    """An offset's `+` that was not escaped in the query arrives as a space."""
    return re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)|(?<=\.\d{6}) ", "+", value) if isinstance(value, str) else value


def _in_utc(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 9000:
        raise ValueError("expected a time since 1970")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_Storable = AfterValidator(storable)

Email = Annotated[str, Field(pattern=r"^[!-?A-~]{1,64}@[A-Za-z0-9.-]{1,189}$"), AfterValidator(str.lower)]
Password = Annotated[str, Field(max_length=passwords.MAX_LENGTH)]
NewPassword = Annotated[Password, Field(min_length=passwords.MIN_LENGTH)]
OrganizationName = Annotated[str, Field(pattern=ORGANIZATION_PATTERN)]
RoleName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")]
Grants = Annotated[list[Annotated[str, Field(pattern=GRANT_PATTERN)]], Field(max_length=MAX_PERMISSIONS)]
Delegation = Annotated[list[Annotated[str, Field(pattern=PERMISSION_PATTERN)]], Field(max_length=MAX_PERMISSIONS)]
AgentKey = Annotated[str, Field(pattern=AGENT_KEY_PATTERN), AfterValidator(_not_an_id)]
AgentRef = Annotated[str, Field(pattern=r"^[A-Za-z0-9:_-]{1,64}$", description="An id or an agent_key.")]
ToolName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
ToolNames = Annotated[list[ToolName], Field(max_length=MAX_DECLARED_TOOLS)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
DisplayName = Annotated[str, Field(min_length=1, max_length=200), _Storable]
Text = Annotated[str, Field(max_length=2000), _Storable]
Purpose = Annotated[str, Field(pattern=r"\S", max_length=MAX_PURPOSE_LENGTH), _Storable]
Resource = Annotated[str, Field(min_length=1, max_length=8192), _Storable]
Moment = Annotated[datetime, BeforeValidator(_restore_plus), AfterValidator(_in_utc)]
