"""The file that `remit agent apply` reads."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from gateway.catalogue.values import Caseless, OneOrMore, ToolName, shaped
from gateway.catalogue.yaml_file import FileSection, read_yaml
from gateway.core.model import AGENT_KEY_PATTERN, MAX_DECLARED_TOOLS
from gateway.core.permissions import PERMISSION_PATTERN

_AgentKey = Annotated[str, shaped(AGENT_KEY_PATTERN, "a key of 2 to 64 lower-case letters, digits, _ and -")]
_Delegated = Annotated[str, Caseless, shaped(PERMISSION_PATTERN, "a permission such as crm:write, with no *")]


class _AgentSection(FileSection, frozen=True):
    tools: Annotated[list[ToolName], OneOrMore, Field(max_length=MAX_DECLARED_TOOLS)]
    delegation: Annotated[list[_Delegated], OneOrMore]
    kind: Annotated[Literal["agent", "ci"], Caseless] | None = None
    display_name: str | None = None
    description: str | None = None


class _AgentsFile(FileSection, frozen=True):
    agents: dict[_AgentKey, _AgentSection]


def read_agents(path: Path) -> list[dict[str, Any]]:
    """As the admin API takes them. Raises InvalidFile."""
    agents = read_yaml(path).validate(_AgentsFile).agents
    return [{"agent_key": key, **section.model_dump(exclude_none=True)} for key, section in agents.items()]
