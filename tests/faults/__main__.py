"""The long runs. The exit status is 1 if anything was found."""

import argparse
import asyncio
import signal
import sys

import uvloop

from tests.faults.faults import KINDS
from tests.faults.run import Run
from tests.faults.summary import summary


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    modes = parser.add_subparsers(dest="mode", required=True)

    def mode(name, purpose, rate):
        its = modes.add_parser(name, help=purpose, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
        its.add_argument("--seed", type=int, default=1, help="chooses the faults")
        its.add_argument("--rate", type=int, default=rate, help="the most calls a second; 0 for no limit")
        its.add_argument("--connections", type=int, default=96, help="of agents, over both nodes")
        its.add_argument("--workers", type=int, default=1, help="of each node")
        its.add_argument("--resume-seconds", type=float, default=5, help="the most after a fault's end")
        return its

    faults = mode("faults", "full load with faults", rate=0)
    faults.add_argument("--calls", type=int, default=1_000_000, help="the fewest answered with a decision")
    faults.add_argument("--faults", type=int, default=100, help="how many to inject")
    faults.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND", help="of fault")
    faults.add_argument("--longest", type=float, default=7, help="the most seconds for which a fault is held")
    steady = mode("steady", "moderate load with no faults, watching what each process holds", rate=300)
    steady.add_argument("--minutes", type=float, default=20, help="of load")
    return parser.parse_args()


async def main(asked):
    # Unwinding is what thaws, stops and unmounts.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, asyncio.current_task().cancel)
    async with Run.staged(asked.seed, connections=asked.connections, rate=asked.rate, workers=asked.workers) as run:
        if asked.mode == "faults":
            await run.inject(asked.kinds, faults=asked.faults, calls=asked.calls, longest=asked.longest)
        else:
            await run.hold_steady(asked.minutes * 60)
        print("Checking ...")
        await run.check(asked.resume_seconds)
        print(summary(run))
    return bool(run.findings)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(uvloop.run(main(options())))
