"""Starts each peer on loopback with one tool, one process to answer, and all that it can do without switched off."""

import json
import os
import secrets
import subprocess
from dataclasses import dataclass
from http.client import HTTPConnection

from benchmarks import processes
from benchmarks.mcp_upstream import TOOL
from benchmarks.peers_install import programs
from gateway.store.embedded import EmbeddedPostgres

_CONTEXTFORGE_SECRETS = """
    JWT_SECRET_KEY AUTH_ENCRYPTION_SECRET PLATFORM_ADMIN_PASSWORD DEFAULT_USER_PASSWORD BASIC_AUTH_PASSWORD
"""
_CONTEXTFORGE_OFF = """
    RATE_LIMITING_ENABLED MCPGATEWAY_CATALOG_ENABLED MCPGATEWAY_CATALOG_AUTO_HEALTH_CHECK MCPGATEWAY_A2A_ENABLED
    PASSWORD_CHANGE_ENFORCEMENT_ENABLED AUDIT_TRAIL_ENABLED TOKEN_USAGE_LOGGING_ENABLED DB_METRICS_RECORDING_ENABLED
    METRICS_AGGREGATION_ENABLED METRICS_ROLLUP_ENABLED METRICS_CLEANUP_ENABLED PERFORMANCE_TRACKING_ENABLED
    OTEL_ENABLE_OBSERVABILITY OBSERVABILITY_ENABLED STRUCTURED_LOGGING_ENABLED CORRELATION_ID_ENABLED PLUGINS_ENABLED
    COMPRESSION_ENABLED SECURITY_HEADERS_ENABLED CSRF_ENABLED LLMCHAT_ENABLED
"""
_LITELLM_NOT_FETCHED = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


@dataclass(frozen=True)
class Peer:
    pid: int
    port: int
    tool: str
    token: str | None = None


def contextforge(stack, folder, upstream_urls):
    """With a PostgreSQL of its own. Its tool is a REST call, which spares it an MCP session upstream."""
    python, (port,) = programs("contextforge") / "python", processes.free_ports(1)
    stack.enter_context(EmbeddedPostgres(folder))
    settings = {
        **{name: f"{secrets.token_urlsafe(48)}aA1!" for name in _CONTEXTFORGE_SECRETS.split()},
        **dict.fromkeys(_CONTEXTFORGE_OFF.split(), "false"),
        "DATABASE_URL": f"postgresql+psycopg://remit_owner@/postgres?host={folder}/postgres",
        "DB_POOL_SIZE": "150",  # within the server's 200
        "CACHE_TYPE": "memory",
        "SSRF_ALLOW_LOCALHOST": "true",
    }
    server = [python, "-m", "uvicorn", "mcpgateway.main:app", "--loop", "uvloop", "--no-access-log"]
    pid = _serve(stack, folder, port, [*server, "--host", "127.0.0.1", "--port", port], settings)
    minting = [python, "-m", "mcpgateway.utils.create_jwt_token", "-u", "admin@example.com", "--admin"]
    minted = subprocess.run(minting, capture_output=True, text=True, check=True, **_apart(folder, settings))
    token = minted.stdout.split()[-1]
    tool = {
        "name": TOOL,
        "url": f"{upstream_urls['crm']}/contacts",
        "integration_type": "REST",
        "request_type": "GET",
        "input_schema": {"type": "object"},
    }
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    connection.request("POST", "/tools", json.dumps({"tool": tool}), headers)
    with connection.getresponse() as reply:
        if reply.status != 200:
            raise SystemExit(f"ContextForge did not take the tool: {reply.status} {reply.read(500)}")
    connection.close()
    return Peer(pid, port, TOOL, token)


def litellm(stack, folder, upstream_urls):
    """With its master key and no database, so that it looks nobody up and stores nothing."""
    (port,), key, file = processes.free_ports(1), f"sk-{secrets.token_hex()}", folder / "litellm.yaml"
    config = {
        "general_settings": {"master_key": key, "disable_spend_logs": True},
        "litellm_settings": {"telemetry": False},
        "mcp_servers": {"up": {"url": f"{upstream_urls['legacy']}/mcp/legacy", "transport": "http"}},
    }
    file.write_text(json.dumps(config))
    settings = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_NOT_FETCHED}
    settings |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR", "AWS_EC2_METADATA_DISABLED": "true"}
    command = [programs("litellm") / "litellm", "--config", file, "--host", "127.0.0.1", "--port", port]
    return Peer(_serve(stack, folder, port, [*command, "--telemetry", "False"], settings), port, f"up-{TOOL}", key)


def mcp_proxy(stack, folder, upstream_urls):
    """It bridges HTTP and stdio, so HTTP on both sides takes two, chained."""
    (port,), proxy = processes.free_ports(1), [programs("mcp-proxy") / "mcp-proxy", "--log-level", "ERROR"]
    inner = [*proxy, "--transport", "streamablehttp", f"{upstream_urls['legacy']}/mcp/legacy"]
    outer = [*proxy, "--stateless", "--host", "127.0.0.1", "--port", port]
    return Peer(_serve(stack, folder, port, [*outer, "--", *inner], {}), port, TOOL)


def _serve(stack, folder, port, command, settings):
    log = stack.enter_context((folder / "log").open("w"))
    return stack.enter_context(processes.serving(folder.name, port, log, command, **_apart(folder, settings)))


def _apart(folder, settings):
    """No key, proxy or settings file of the user's reaches a peer."""
    return {"cwd": folder, "env": {"PATH": os.defpath, "HOME": str(folder), **settings}}
