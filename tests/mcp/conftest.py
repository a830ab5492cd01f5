"""A gateway in front of the fixture server, reached over HTTP or stdio and in either era."""

import json

import pytest

from tests.mcp_peers import servers

TOOLS = """
      add: {effect: read}
      whoami: {effect: read}
      slow: {effect: write}
      wipe: {record: [target]}
      confirm_wipe: {}
"""
NAMES = [f"fixture_{name}" for name in ("add", "whoami", "slow", "wipe", "confirm_wipe")]
WAYS = ("http-modern", "http-legacy", "stdio-modern", "stdio-legacy")


@pytest.fixture(scope="session")
def journal(tmp_path_factory):
    """Where the fixture server notes what it has done. Tests share it, so each uses targets of its own."""
    return tmp_path_factory.mktemp("journal") / "lines"


@pytest.fixture(scope="session")
def fixture_urls(journal):
    with (
        servers.fixture_server(journal=journal) as modern,
        servers.fixture_server("--legacy-only", journal=journal) as legacy,
    ):
        yield {"http-modern": modern, "http-legacy": legacy}


@pytest.fixture
def fixture_catalogue(fixture_urls, journal):
    def write(way, tools=TOOLS, settings=""):
        if way in fixture_urls:
            place = f"mcp: {fixture_urls[way]}"
        else:
            command = servers.fixture_command(*(["--legacy-only"] if way.endswith("legacy") else []))
            place = (
                f"command: {json.dumps(list(map(str, command)))}\n    env: {{{servers.JOURNAL_VARIABLE}: {journal}}}"
            )
        return f"upstreams:\n  fixture:\n    {place}\n    {settings}\n    tools:{tools}"

    return write
