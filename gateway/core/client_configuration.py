"""What to paste into an MCP client so that it reaches the gateway. None of it holds a secret."""

import json
import shlex
from dataclasses import dataclass
from enum import StrEnum

_VARIABLE = "REMIT_AGENT_TOKEN"

_OPENAI_AGENTS = """\
import os

from agents.mcp import MCPServerStreamableHttp

# Enter it with `async with remit:`, and pass mcp_servers=[remit] to your Agent.
remit = MCPServerStreamableHttp(
    name={name},
    params={{
        "url": {url},
        "headers": {{"Authorization": "Bearer " + os.environ["{variable}"]}},
        "timeout": {seconds},
    }},
    # Both time limits are 5 seconds by default, too short to wait for an approval.
    client_session_timeout_seconds={seconds},
)"""
_PATIENCE_SECONDS = 300


class McpClient(StrEnum):
    CLAUDE_CODE = "claude-code"
    CURSOR = "cursor"
    VSCODE = "vscode"
    OPENAI_AGENTS = "openai-agents"


@dataclass(frozen=True, slots=True)
class Configuration:
    client: McpClient
    title: str
    url: str
    file: str  # where `text` goes, from the project's folder
    text: str
    advice: str  # leads up to `command`
    command: str


def for_every_client(gateway_url: str, agent_key: str, upstream: str | None = None) -> list[Configuration]:
    return [for_client(client, gateway_url, agent_key, upstream) for client in McpClient]


def for_client(client: McpClient, gateway_url: str, agent_key: str, upstream: str | None = None) -> Configuration:
    name, url = (f"remit-{upstream}", f"{gateway_url}/mcp/{upstream}") if upstream else ("remit", f"{gateway_url}/mcp")
    mint = f"remit token --agent {shlex.quote(agent_key)}"
    run = f"remit run --agent {shlex.quote(agent_key)} --purpose 'What this run is for' --"

    def server(credential: str, **more: str) -> dict[str, object]:
        return {name: {**more, "url": url, "headers": {"Authorization": f"Bearer ${{{credential}}}"}}}

    match client:
        case McpClient.CLAUDE_CODE:
            title, file = "Claude Code", ".mcp.json"
            text = json.dumps({"mcpServers": server(_VARIABLE, type="http")}, indent=2)
            advice, command = f"Start it with a credential in {_VARIABLE}", f"{run} claude"
        case McpClient.CURSOR:
            title, file = "Cursor", ".cursor/mcp.json"
            text = json.dumps({"mcpServers": server(f"env:{_VARIABLE}")}, indent=2)
            # Not under `remit run`, which would revoke the credential as soon as the editor's launcher returned.
            advice, command = (
                f"Quit it, then start it with a credential in {_VARIABLE}",
                f"{_VARIABLE}=$({mint}) cursor .",
            )
        case McpClient.VSCODE:
            title, file = "VS Code", ".vscode/mcp.json"
            asked = f"remit-{agent_key.replace(':', '-')}"
            prompt = {
                "type": "promptString",
                "id": asked,
                "description": f"Credential of {agent_key}",
                "password": True,
            }
            text = json.dumps({"inputs": [prompt], "servers": server(f"input:{asked}", type="http")}, indent=2)
            advice, command = "It asks for a credential and keeps it; replace that when it expires. Get one", mint
        case McpClient.OPENAI_AGENTS:
            title, file = "OpenAI Agents SDK", "agent.py"
            text = _OPENAI_AGENTS.format(
                name=json.dumps(name), url=json.dumps(url), variable=_VARIABLE, seconds=_PATIENCE_SECONDS
            )
            advice, command = f"Run it with a credential in {_VARIABLE}", f"{run} python {file}"
    return Configuration(client, title, url, file, text, f"{advice} (--writes allows changes):", command)
