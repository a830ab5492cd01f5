"""The peers as upstreams in a catalogue."""

import json

from tests.mcp_peers import servers


def fixture_places(urls, journal):
    """For each way to the fixture server, the keys that say where it is. `urls` holds the ways over HTTP."""
    environment = {servers.JOURNAL_VARIABLE: str(journal)}
    return {way: {"mcp": url} for way, url in urls.items()} | {
        "stdio-modern": {"command": servers.fixture_command(), "env": environment},
        "stdio-legacy": {"command": servers.fixture_command("--legacy-only"), "env": environment},
    }


def with_tools(places, tools):
    return {name: place | {"tools": tools} for name, place in places.items()}


def as_text(upstreams):
    return f"upstreams: {json.dumps(upstreams)}\n"


async def agent_for(person, upstreams):
    """It declares every tool of these upstreams, and is delegated the default permissions."""
    tools = [f"{name}_{tool}" for name, upstream in upstreams.items() for tool in upstream["tools"]]
    return await person.agent(tools, [f"{name}:{verb}" for name in upstreams for verb in ("read", "write")])
