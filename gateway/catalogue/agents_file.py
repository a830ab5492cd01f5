"""The file that `remit agent apply` reads."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from gateway.catalogue.problems import InvalidFile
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


class _Contents(FileSection, frozen=True):
    agents: dict[_AgentKey, _AgentSection]


class AgentsFile:
    """`agents` are as the admin API takes them. Raises InvalidFile."""

    def __init__(self, path: Path) -> None:
        self._file = read_yaml(path)
        sections = self._file.validate(_Contents).agents
        self.agents: list[dict[str, Any]] = [
            {"agent_key": key, **section.model_dump(exclude_none=True)} for key, section in sections.items()
        ]

    def require_known_tools(self, offered: list[str], declared: Mapping[str, list[str]]) -> None:
        """An agent may keep a tool that has left the catalogue since it was declared."""
        problems = [
            self._file.problem(("agents", agent["agent_key"], "tools", index), _unknown(tool, offered))
            for agent in self.agents
            for index, tool in enumerate(agent["tools"])
            if tool not in offered and tool not in declared.get(agent["agent_key"], ())
        ]
        if problems:
            raise InvalidFile(*problems)


def _unknown(tool: str, offered: list[str]) -> str:
    close = difflib.get_close_matches(tool, offered, n=1)
    return f"the catalogue has no {tool}; " + (f"did you mean {close[0]}?" if close else "see 'remit tools'")
