"""The official conformance suite's scenarios for servers."""

import asyncio
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.mcp_peers.installs import node_command

LEGACY, MODERN = "2025-11-25", "2026-07-28"
BEST_FIRST = ("INFO", "SUCCESS", "SKIPPED", "WARNING", "FAILURE")


class Check(NamedTuple):
    status: str
    message: str


async def run(url, era, scenario=None):
    """{(scenario, check id): Check}. Where checks share an id, the worst stands for them all."""
    choice = ("--scenario", scenario, "--spec-version", era) if scenario else ("--requirements", era)
    with tempfile.TemporaryDirectory() as results:
        command = [*node_command("conformance"), "server", "--url", url, "--output-dir", results, *choice]
        suite = await asyncio.create_subprocess_exec(
            *command, env={}, stdout=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE
        )
        try:
            _, complaints = await suite.communicate()
        finally:
            if suite.returncode is None:
                suite.kill()
        checks = sorted(_read(Path(results)), key=lambda found: BEST_FIRST.index(found[1].status))
    assert checks, complaints.decode()
    return dict(sorted(dict(checks).items()))


def passed(checks):
    return {key for key, check in checks.items() if check.status == "SUCCESS"}


def _read(results):
    for report in results.glob("**/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.+", report.parent.name)[1]
        for check in json.loads(report.read_text()):
            yield (scenario, check["id"]), Check(check["status"], check.get("errorMessage", ""))
