"""Measures each kind of work through the bare proxy and through Remit, in turns, and prints the ratios."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
from dataclasses import replace
from itertools import chain
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks import rig
from benchmarks.work import WORK
from gateway.store import conda


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of each turn")
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--tools", type=int, default=500)
    names = [work.name for work in WORK]
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"by default all: {', '.join(names)}")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(names):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(names)}")
    chosen = [work for work in WORK if work.name in (options.rows or names)]

    wrk = shutil.which("wrk") or conda.install("wrk 4.*") / "wrk"
    title = f"{options.agents:,} agents, {options.tools:,} tools, {os.cpu_count()} cores; {options.rounds} rounds"
    table = Table("Work", "Bare", "Remit", "Remit / bare", "Range", title=title)
    people = options.agents if any(work.with_jwts for work in chosen) else 0
    with rig.started(options.agents, options.tools, {work.upstream for work in chosen}, people) as running:
        forwarded = 0
        for work in chosen:
            turns = []
            for seconds in [options.seconds] * (1 + options.rounds):
                url = running.remit_url if work.against else running.bare_urls[work.upstream]
                baseline = replace(work, path=work.against or work.path, with_jwts=False)
                bare = load(wrk, running, url, baseline, seconds, refused=False)
                forwarded += bare["replies"] if work.against else 0
                remit = load(wrk, running, running.remit_url, work, seconds, refused=work.refused)
                forwarded += 0 if work.refused else remit["replies"]
                turns.append((bare, remit))
            # The first turn only warms up. In it Remit opens each agent's session with a legacy upstream.
            table.add_row(work.title, *summary(work, turns[1:]))
        recorded = running.recorded_allows()
    Console().print(table)
    print(f"Remit forwarded {forwarded:,} calls, and its trail holds {recorded:,} allows, counting those in flight.")
    if recorded < forwarded:
        raise SystemExit("The trail is short.")


def load(wrk, running, url, work, seconds, refused):
    """One turn. Any reply but the kind that is expected spoils the run."""
    body = running.folder / "body.json"
    body.write_text(work.body)
    credentials = running.forged if work.forged else running.jwts if work.with_jwts else running.genuine
    arguments = [credentials, work.method, work.path, body, work.expected, *chain(*work.headers.items())]
    script = Path(__file__).with_name("calls.lua")
    command = [wrk, "-t1", f"-c{work.connections}", f"-d{seconds}s", "--timeout=10s", "-s", script, url, "--"]
    turn = json.loads(subprocess.check_output([*command, *arguments], text=True).splitlines()[-1])
    if turn["broken"] or turn["wrong"] or not turn["replies"] or turn["refused"] != (turn["replies"] if refused else 0):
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
