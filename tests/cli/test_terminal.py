"""What a person sees at a real terminal, 80 columns wide."""

import asyncio
import os
import pty
import re
from contextlib import suppress

from tests.support.processes import REMIT

TRICKY = "[red]x[/red] [/oops] \x1b[2J\x1b]0;title\x07 \x9b1m \u202eevil {tool}"
STILL_READABLE = ["[red]x[/red]", "[/oops]", "[2J", "]0;title", "evil", "{tool}"]


async def on_screen(*arguments):
    """Less the bold type of headings."""
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "80", "TERM": "xterm", "PYTHONUTF8": "1"}
    process = await asyncio.create_subprocess_exec(*REMIT, *arguments, stdin=theirs, stdout=theirs, env=environment)
    os.close(theirs)

    def read():
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
        return shown.decode()

    shown = await asyncio.to_thread(read)
    assert await process.wait() == 0
    return re.sub(r"\x1b\[[01]m", "", shown).replace("\r\n", "\n")


async def test_an_agents_text_stays_text(cli, remit):
    agent = await remit.admin.agent(purpose=TRICKY)
    approval = (await agent.post("/crm/refunds", {"charge": TRICKY})).json["approval"]["id"]
    for line in [f"agent session list {agent.key}", "approval list", f"approval show {approval}"]:
        for shown in [await on_screen(*line.split()), (await cli(line)).stdout]:
            assert not re.search("[\x1b\x07\x9b\u202e]", shown), line
            assert [text for text in STILL_READABLE if text not in shown] == [], shown
    assert "{tool}" in (await cli(f"approval approve {approval} --password-stdin")).stdout.splitlines()[-1]
    assert (await cli.json(f"agent session list {agent.key}"))[0]["purpose"] == TRICKY


async def test_a_table_fits_and_breaks_no_name_or_id(remit, signed_in):
    agent = await remit.admin.agent(key="quarterly-report-bot")
    approval = (await agent.delete("/crm/contacts/7")).json["approval"]["id"]
    table, paragraphs = await on_screen("agent", "list"), await on_screen("approval", "list")
    assert max(map(len, (table + paragraphs).splitlines())) <= 80
    assert table.split()[:5] == ["AGENT", "STATE", "OWNER", "DELEGATION", "CREATED"]
    assert {agent.key, "admin@example.com", "billing:refund,", "crm:write", "ago"} <= set(table.split())
    assert re.match(rf"ID +{approval} *\nAgent +{agent.key}", paragraphs)
