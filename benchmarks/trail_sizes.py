"""What the trail takes: bytes on disk for each real call, and memory to export and verify it."""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from rich.table import Table

from benchmarks import long_trail

CALLERS = slice(300, 800)  # agents that the admin still owns
CALLS_AN_AGENT = 80
SHARES = (0.01, 0.1)  # of the trail
SIZES = """
    SELECT sum(pg_table_size(relid)) AS tables, sum(pg_indexes_size(relid)) AS indexes,
           (SELECT max(seq) FROM trail) AS seq, (SELECT max(number) FROM seals) AS seal
    FROM pg_partition_tree('trail')
"""
ROWS = "SELECT kind, avg(pg_column_size(trail)) FROM trail WHERE seq > $1 GROUP BY kind ORDER BY kind"
SEALS = "SELECT count(*), avg(pg_column_size(seals)) FROM seals WHERE number > $1"


async def call(http, running, credentials):
    """One allowed call with each."""
    waiting = iter(credentials)

    async def caller():
        for credential in waiting:
            headers = {"Authorization": f"Bearer {credential}"}
            async with http.get(f"{running.remit_url}/crm/contacts/7", headers=headers) as reply:
                reply.raise_for_status()
                await reply.read()

    await asyncio.gather(*(caller() for _ in range(32)))


async def on_disk(http, running, owner):
    credentials = running.genuine.read_text().split()[CALLERS] * CALLS_AN_AGENT
    calls, before = len(credentials), await owner.fetchrow(SIZES)
    await call(http, running, credentials)
    while await owner.fetchval("SELECT count(*) FROM trail WHERE seq > $1", before["seq"]) < 2 * calls:
        await asyncio.sleep(0.2)
    await long_trail.until_sealed(owner)
    after = await owner.fetchrow(SIZES)

    table = Table("Part", "Bytes", title=f"Each of {calls:,} calls")
    for kind, size in await owner.fetch(ROWS, before["seq"]):
        table.add_row(f"The {kind}'s row", f"{size:,.0f}")
    for part in ("tables", "indexes"):
        table.add_row(f"Growth of the {part}", f"{(after[part] - before[part]) / calls:,.0f}")
    count, size = await owner.fetchrow(SEALS, before["seal"])
    table.add_row(f"Its share of {count} seals of {size:.0f} bytes", f"{count * size / calls:.2f}")
    return table


def in_memory(running, token):
    table = Table("Records", "Command", "Client", "Gateway", "Time", title="Peak resident memory")
    start, _, end = long_trail.months()
    gateway, file = _gateway_process(running), running.folder / "export.jsonl"
    environment = {**os.environ, "REMIT_URL": running.admin_url, "REMIT_TOKEN": token}
    for share in SHARES:
        until = ["--until", f"{start + share * (end - start):%FT%T}"]
        report = running.folder / "report.json"
        runs = {
            "export": _peaks(["export", *until], environment, file, gateway),
            "verify FILE": _peaks(["verify", "--json", file], environment, report, gateway),
            "verify": _peaks(["verify", "--json", *until], environment, report, gateway),
        }
        for name, figures in runs.items():
            table.add_row(f"{json.loads(report.read_text())['records']:,}", name, *figures)
    return table


def _peaks(arguments, environment, output, gateway):
    (gateway / "clear_refs").write_text("5")  # forgets its peak so far
    command, start, peak = [sys.executable, "-m", "gateway", "trail", *arguments], time.perf_counter(), 0
    with output.open("wb") as file, subprocess.Popen(command, env=environment, stdout=file) as client:
        # Polled, because the peak that `wait4` gives includes this process's own from before the exec.
        while client.poll() is None:
            with suppress(LookupError):  # it has just ended
                peak = _peak_mebibytes(Path(f"/proc/{client.pid}"))
            time.sleep(0.02)
    if client.returncode:
        raise SystemExit(f"trail {arguments[0]} exited with {client.returncode}")
    return f"{peak:.0f} MiB", f"{_peak_mebibytes(gateway):.0f} MiB", f"{time.perf_counter() - start:.0f} s"


def _peak_mebibytes(process):
    return int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) / 1024


def _gateway_process(running):
    children = [Path("/proc", pid) for pid in Path("/proc/thread-self/children").read_text().split()]
    return next(child for child in children if str(running.folder / "remit.yaml") in (child / "cmdline").read_text())
