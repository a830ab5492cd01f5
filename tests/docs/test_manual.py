"""The manual's examples run, and its tables say what the code does.

A `yaml` block must load. An `sh` block runs against a gateway, and a `json` block right after it says what it
prints, in part: `…` stands for any text.
"""

import asyncio
import json
import os
import re
import sys
from pathlib import Path

import pytest

from gateway import metrics
from gateway.admin.api.app import ENDPOINTS
from gateway.catalogue import schema
from gateway.catalogue.load import load
from gateway.core.reasons import Reason
from tests.support.clients import PASSWORD

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    found = [page for page in PAGES if language in dict(blocks(page))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / "docs" / name).read_text()


def shows(expected, actual):
    if isinstance(expected, dict):
        return isinstance(actual, dict) and all(key in actual and shows(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list):
        return len(expected) == len(actual) and all(map(shows, expected, actual, strict=False))
    if isinstance(expected, str) and isinstance(actual, str):
        return re.fullmatch(".+".join(map(re.escape, expected.split("…"))), actual) is not None
    return expected == actual


@pages_with("yaml")
def test_catalogues_load(page, tmp_path, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", "secret")
    monkeypatch.setenv("DATABASE_URL", "postgresql://remit@localhost/remit")
    for text in (text for language, text in blocks(page) if language == "yaml"):
        (tmp_path / "remit.yaml").write_text(text)
        config = load(tmp_path / "remit.yaml")
        assert config.upstreams or config.settings.database_url


@pages_with("sh")
async def test_commands_print_what_the_page_says(page, remit, tmp_path):
    agent = await remit.admin.agent(key="support-bot")
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "PASSWORD": PASSWORD,
        "REMIT_URL": remit.admin_url,
        "REMIT_TOKEN": remit.admin.token,
        "REMIT_GATEWAY_URL": remit.agents_url,
        "REMIT_AGENT_TOKEN": agent.token,
    }
    printed = None
    for language, text in blocks(page):
        if language == "sh":
            shell = await asyncio.create_subprocess_exec(
                "bash", "-euo", "pipefail", "-c", text, env=environment, cwd=tmp_path, stdout=asyncio.subprocess.PIPE
            )
            printed, _ = await shell.communicate()
            assert shell.returncode == 0, text
        elif language == "json":
            assert shows(json.loads(text), json.loads(printed)), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower(), anchor


def test_the_readme_lists_every_page():
    assert {page.name for page in PAGES[1:]} == set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))


def test_every_reason_is_listed_with_its_status():
    listed = {code: int(status) for code, status in re.findall(r"`(\w+)` \| (\d{3}) \|", text_of("gate.md"))}
    assert listed == {reason.value: reason.status for reason in Reason if reason is not Reason.ALLOWED}


def test_every_endpoint_is_listed():
    listed = set(re.findall(r"`([A-Z]+ /[^`]*)`", text_of("api.md").partition("## Endpoints")[2]))
    assert listed == {f"{endpoint.method} {endpoint.path}" for endpoint in ENDPOINTS}


@pytest.mark.parametrize("section", [schema.MainFile, schema.UpstreamSection, schema.ToolSection])
def test_every_key_of_the_file_is_listed(section):
    assert [key for key in section.model_fields if not re.search(rf"`{key}[`.]", text_of("catalogue.md"))] == []


def test_every_metric_is_listed():
    listed = {name.removesuffix("_total") for name in re.findall(r"`(remit_\w+)", text_of("operations.md"))}
    assert listed == {metric.name for metric in metrics.REGISTRY.collect()}
