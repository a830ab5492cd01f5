"""Measures Remit and its baselines in turns, and prints each ratio with its spread and its targets."""

import argparse
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from benchmarks import calls, costs, peers, report, rig, wide, wrk

# These share one gateway, in this order. The last stops it.
SECTIONS = [
    (calls.measure, list(calls.COMPARISONS)),
    *((peers.measure, [name]) for name in peers.RIVALS),
    (costs.cpu, ["cpu"]),
    (costs.database, ["database"]),
]
GROUPS = {
    "calls": list(calls.COMPARISONS),
    "peers": list(peers.RIVALS),
    "costs": ["cpu", "database"],
    "wide": list(wide.SCENARIOS),
}


class Run:
    def __init__(self, options):
        self.options, self.rows, self.remarks, self.failures = options, [], [], {}

    def measure(self, chosen):
        options = self.options
        sections = [(measure, [name for name in names if name in chosen]) for measure, names in SECTIONS]
        if sections := [(measure, names) for measure, names in sections if names]:
            people = options.agents if "mcp-jwt" in chosen else 0
            with (
                self._step("the shared gateway"),
                rig.started(options.agents, options.tools, rig.UPSTREAMS, people) as running,
            ):
                for measure, names in sections:
                    with self._step(", ".join(names)):
                        self.rows += measure(options, running, names)
                self.remarks.append(str(running.audit))
        for name, scenario in wide.SCENARIOS.items():
            if name in chosen:
                with self._step(name):
                    self.rows += scenario(options)

    @contextmanager
    def _step(self, name):
        """One that fails gives no figures, and costs the run no others."""
        start = time.monotonic()
        try:
            yield
        except (Exception, SystemExit) as failure:
            self.failures[name] = f"{type(failure).__name__}: {failure}".removeprefix("SystemExit: ")
        print(f"{time.monotonic() - start:4.0f} s  {name}  {self.failures.get(name, '')}", file=sys.stderr)
        if self.options.json:
            report.save(self.options, self.rows, self.remarks, self.failures)


def load(_program, running, url, work, seconds, refused):
    return wrk.drive(url, work, running.genuine, seconds, refused)


def main():
    listing = "\n".join(f"{group}: {' '.join(names)}" for group, names in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=6, help="of each turn; sealing comes every 3")
    parser.add_argument("--agents", type=int, default=1000)
    parser.add_argument("--tools", type=int, default=500)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results there too, after each step")
    wide.add_options(parser)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="rows or groups, as listed below; by default all")
    options = parser.parse_args()
    chosen = {name for asked in options.rows or GROUPS for name in GROUPS.get(asked, [asked])}
    if unknown := chosen.difference(*GROUPS.values()):
        parser.error(f"there is no row {min(unknown)}; choose from\n{listing}")

    run = Run(options)
    try:
        run.measure(chosen)
    finally:
        report.show(options, run.rows, run.remarks, run.failures)
    sys.exit(1 if run.failures else 0)


if __name__ == "__main__":
    main()
