"""What the peers need and the project's own environment cannot hold. Each is fetched the first time only."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from gateway.store import conda

NPM_PACKAGES = (
    "@modelcontextprotocol/client@2.6.0",
    "@modelcontextprotocol/conformance@0.2.0-alpha.12",
    "@modelcontextprotocol/sdk@1.32.3",
    "@modelcontextprotocol/server-everything@2026.8.31",
)
OLD_PYTHON_SDK = "mcp==1.30.0"
OLD_AUTHLIB = "Authlib==1.9.12"


@cache
def node():
    """Its own, so that the tests need none on the machine."""
    with ThreadPoolExecutor(1) as thread:  # the installer runs an event loop of its own
        return thread.submit(conda.install, "nodejs 26.*").result() / "node"


@cache
def node_modules():
    def install(folder):
        command = [node().with_name("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
        path = f"{node().parent}:{os.environ['PATH']}"
        _run([*command, "--prefix", folder, *NPM_PACKAGES], env={**os.environ, "PATH": path})

    return _made_once("mcp-npm", NPM_PACKAGES, install) / "node_modules"


def node_command(program, *node_options):
    return [str(part) for part in (node(), *node_options, node_modules() / ".bin" / program)]


@cache
def old_python():
    """An interpreter that has the last 1.x release of the SDK."""

    def install(folder):
        _run([sys.executable, "-m", "venv", folder])
        _run([folder / "bin/python", "-m", "pip", "install", OLD_PYTHON_SDK])

    return _made_once("mcp-python", (OLD_PYTHON_SDK, sys.base_prefix, sys.version), install) / "bin/python"


@cache
def old_authlib():
    """A folder for PYTHONPATH. oidc-provider-mock 0.4.8 signs nobody in on Authlib 1.10."""

    def install(folder):
        _run([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, OLD_AUTHLIB])

    return _made_once("authlib", (OLD_AUTHLIB,), install)


def _made_once(name, ingredients, make):
    folder = conda.programs_dir() / f"{name}-{hashlib.sha256(repr(ingredients).encode()).hexdigest()[:12]}"
    finished = folder / ".installed"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            finished.touch()
    return folder


def _run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
