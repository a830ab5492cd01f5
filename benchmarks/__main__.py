"""Measures each kind of work through the bare proxy and through Remit, in turns, and prints the ratios."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import rig
from gateway.store import conda


@dataclass(frozen=True)
class Work:
    name: str
    connections: int = 64
    method: str = "GET"
    path: str = "/crm/contacts/7"
    body_bytes: int = 0
    refused: bool = False
    forged: bool = False


WORK = [
    Work("GET, 64 connections"),
    Work("GET, 1 connection", connections=1),
    Work("PATCH, 1 KB of JSON", method="PATCH", body_bytes=1000),
    Work("PATCH, 100 KB of JSON", method="PATCH", body_bytes=100_000),
    Work("Refused, and recorded", path="/crm/invoices/7", refused=True),
    Work("Unauthenticated", refused=True, forged=True),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each turn")
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--tools", type=int, default=500)
    parser.add_argument("--only", default="", help="only the work whose name holds this")
    options = parser.parse_args()

    wrk = shutil.which("wrk") or conda.install("wrk 4.*") / "wrk"
    title = f"{options.agents:,} agents, {options.tools:,} tools, {os.cpu_count()} cores; {options.rounds} rounds"
    table = Table("Work", "Bare", "Remit", "Remit / bare", "Range", title=title)
    with rig.started(options.agents, options.tools) as running:
        forwarded = 0
        for work in (work for work in WORK if options.only in work.name):
            turns = []
            for seconds in (1, *[options.seconds] * options.rounds):
                bare = load(wrk, running, running.bare_url, work, seconds, refused=False)
                remit = load(wrk, running, running.remit_url, work, seconds, refused=work.refused)
                forwarded += 0 if work.refused else remit["replies"]
                turns.append((bare, remit))
            table.add_row(work.name, *summary(work, turns[1:]))  # the first turn only warms up
        recorded = running.recorded_allows()
    Console().print(table)
    print(f"Remit forwarded {forwarded:,} calls, and its trail holds {recorded:,} allows, counting those in flight.")
    if recorded < forwarded:
        raise SystemExit("The trail is short.")


def load(wrk, running, url, work, seconds, refused):
    """One turn. Any reply but the kind that is expected spoils the run."""
    arguments = [running.forged if work.forged else running.genuine, work.method, work.path]
    if work.body_bytes:
        line = {"sku": "A-1042", "quantity": 3, "price": 19.99, "note": "wrap it as a gift, please"}
        body = running.folder / "body.json"
        body.write_text(json.dumps({"lines": [line] * (work.body_bytes // len(json.dumps(line)))}))
        arguments.append(body)
    script = Path(__file__).with_name("calls.lua")
    command = [wrk, "-t1", f"-c{work.connections}", f"-d{seconds}s", "--timeout=10s", "-s", script, url, "--"]
    turn = json.loads(subprocess.check_output([*command, *arguments], text=True).splitlines()[-1])
    if turn["broken"] or not turn["replies"] or turn["refused"] != (turn["replies"] if refused else 0):
        raise SystemExit(f"{work.name}: unexpected replies from {url}: {turn}")
    return turn


def summary(work, turns):
    def figure(turn):
        return turn["median_ms"] if work.connections == 1 else turn["replies"] / turn["seconds"]

    shown = "{:.2f} ms" if work.connections == 1 else "{:,.0f}/s"
    bare, remit = (shown.format(statistics.median(map(figure, side))) for side in zip(*turns, strict=True))
    ratios = [figure(remit_turn) / figure(bare_turn) for bare_turn, remit_turn in turns]
    return bare, remit, f"{statistics.median(ratios):.2f}", f"{min(ratios):.2f} to {max(ratios):.2f}"


if __name__ == "__main__":
    main()
