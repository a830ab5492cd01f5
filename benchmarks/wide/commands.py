"""How long a person waits: for the gateway to start, and for a command."""

import os
import subprocess
import sys
import time
from functools import partial

from benchmarks.wide.stage import staged
from benchmarks.wide.turns import compare, milliseconds


def start_up(options):
    """From the command to the first reply to an agent, with the database already running."""

    def start(stage):
        began = time.perf_counter()
        with stage.serving():
            return 1000 * (time.perf_counter() - began)

    with staged() as few, staged() as many:
        for stage, tools in ((few, options.tools), (many, 10 * options.tools)):
            stage.add_crm(size=tools)
            stage.prepare(options.agents)
        title = f"Start-up with {10 * options.tools:,} tools, beside {options.tools:,}"
        return [compare(options, "start-up", title, "ms", partial(start, few), partial(start, many))]


def cli(options):
    """Each beside a Python that does nothing."""

    def python(*arguments):
        run = partial(subprocess.run, env=environment, stdout=subprocess.DEVNULL, check=True)
        return partial(milliseconds, run, [sys.executable, *arguments])

    with staged() as stage:
        stage.add_crm(size=options.tools)
        stage.start(options.agents)
        environment = {**os.environ, "REMIT_URL": stage.admin_url, "REMIT_TOKEN": stage.tokens["default"]}
        commands = {
            "cli-help": ("remit --help, beside an idle Python", ["--help"]),
            "cli-agent": ("remit agent show", ["agent", "show", "agent-0"]),
            "cli-check": (f"remit check, {options.tools:,} tools", ["check", "--config", stage.file]),
        }
        return [
            compare(options, name, title, "ms", python("-c", ""), python("-m", "gateway", *arguments))
            for name, (title, arguments) in commands.items()
        ]
