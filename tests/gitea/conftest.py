"""A real Gitea on loopback, with an admin, `boss`, and an ordinary user, `other`."""

import os
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from gateway.store import conda
from gateway.store.binaries import unprivileged
from tests.support.clients import Client
from tests.support.wire import free_port

SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""

CATALOGUE = """
upstreams:
  gitea:
    url: {url}/api/v1
    headers:
      Authorization: token {token}
    tools:
      list_issues:
        route: GET /repos/{{owner}}/{{repo}}/issues
      create_issue:
        route: POST /repos/{{owner}}/{{repo}}/issues
        effect: write
      delete_repository:
        route: DELETE /repos/{{owner}}/{{repo}}
"""
TOOLS = ["gitea_list_issues", "gitea_create_issue", "gitea_delete_repository"]
PERMISSIONS = ["gitea:read", "gitea:write"]


@dataclass
class Gitea:
    url: str
    tokens: dict[str, str]


@pytest.fixture(scope="session")
def gitea():
    with ThreadPoolExecutor(1) as thread:  # the installer runs an event loop of its own
        programs = thread.submit(conda.install, "gitea 1.25.*").result()
    # Not under pytest's folder, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="remit-gitea-") as home:
        account, port = unprivileged(), free_port()
        settings = Path(home, "app.ini")
        settings.write_text(SETTINGS.format(port=port))
        for path in (home, settings) if account else ():
            os.chown(path, account["user"], account["group"])
        program = [programs / "gitea", "--config", settings]
        environment = {"PATH": f"{programs}:{os.defpath}", "HOME": home, "USER": "gitea", "GITEA_WORK_DIR": home}
        options = {"cwd": home, "env": environment, "text": True, **account}

        def run(command):
            return subprocess.check_output([*program, *command.split()], **options)

        def token_of_new(user, flags=""):
            run(
                f"admin user create {flags} --username {user} --email {user}@example.com "
                "--random-password --must-change-password=false"
            )
            return run(f"admin user generate-access-token --username {user} --scopes all --raw").split()[-1]

        run("migrate")
        found = Gitea(
            f"http://127.0.0.1:{port}", {"boss": token_of_new("boss", "--admin"), "other": token_of_new("other")}
        )
        with subprocess.Popen([*program, "web"], stdout=subprocess.DEVNULL, **options) as server:
            try:
                wait_until_healthy(found.url, server)
                yield found
            finally:
                server.kill()


def wait_until_healthy(url, server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{url}/api/healthz", timeout=5):
            return
        time.sleep(0.1)
    pytest.fail("Gitea did not start.")


@pytest.fixture
async def remit(start_remit, gitea):
    return await start_remit(CATALOGUE.format(url=gitea.url, token=gitea.tokens["boss"]))


@pytest.fixture
async def delegator(remit):
    return await remit.admin.add_person(*PERMISSIONS)


@pytest.fixture
async def agent(delegator):
    return await delegator.agent(TOOLS, PERMISSIONS)


@pytest.fixture
def boss(remit, gitea):
    """Straight to Gitea, with the token that the gateway holds."""
    return Client(remit.http, f"{gitea.url}/api/v1", gitea.tokens["boss"])


@pytest.fixture
async def repository(boss, agent):
    """The API's path of a new one."""
    return "/repos/" + (await boss.post("/user/repos", {"name": agent.key})).ok()["full_name"]
