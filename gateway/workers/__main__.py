"""How the supervisor starts a worker. Its arguments are the metrics' folder, its slot and its end of the channel."""

import signal
import sys

from gateway.workers import totals


def main(folder: str, slot: str, channel: str) -> None:
    # These two are the supervisor's to act on, even when they are sent to every process of a service.
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    totals.count_in(folder, slot)

    from gateway.workers import worker

    worker.run(int(channel))


if __name__ == "__main__":
    main(*sys.argv[1:])
