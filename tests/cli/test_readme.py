"""The README's own text takes an empty folder to a gated call."""

import os
import re
import shlex
import socket
from contextlib import ExitStack
from pathlib import Path

from tests.support.clients import PASSWORD
from tests.support.processes import REMIT

README = Path(__file__).parents[2] / "README.md"


def blocks(language):
    section = README.read_text().partition("in four commands\n")[2].partition("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


async def test_four_commands_and_one_edit_make_a_gated_call(host, upstream):
    init, serve, create, curl = (shlex.split(line, comments=True) for line in "".join(blocks("console")).splitlines())
    (catalogue,) = blocks("yaml")
    agents, admin, metrics = (f"127.0.0.1:{port}" for port in free_ports(3))
    host.command = ("env",)
    host.environment["PATH"] = f"{REMIT[0].parent}{os.pathsep}{os.environ['PATH']}"

    # The port is the one thing that `init` must know before the edit, since the sign-in is kept under it.
    file = host.folder / "remit.yaml"
    file.write_text(f"listen: {{agents: '{agents}', admin: '{admin}', metrics: '{metrics}'}}\n")
    (await host.run(*init, "--password-stdin", stdin=PASSWORD)).ok()
    file.write_text(file.read_text() + catalogue.replace("https://crm.example.com", upstream.url))
    assert serve.pop() == "&"
    await host.start(*serve).logged("listening")
    printed = (await host.run(*create, "--password-stdin", stdin=PASSWORD)).ok()

    key = re.search(r"Key +(\S+)", printed)[1]
    curl = [word.replace("8080", agents.partition(":")[2]).replace("twa_...", key) for word in curl]
    assert curl == shlex.split(printed.partition("Try it:")[2])
    assert (await host.run(*curl)).ok() == '{"ok": true}'
    (seen,) = upstream.seen
    assert (seen.target, seen.headers["Authorization"]) == ("/v1/contacts", "Bearer your-secret")
    assert seen.headers["Remit-Agent"] == "my-bot"
