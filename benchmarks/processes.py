"""Starts servers on loopback, and reads from /proc what they use."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
_START_SECONDS, _STOP_SECONDS, _SETTLE_SECONDS = 300, 40, 10
_GLANCE_SECONDS, _IDLE_SHARE = 0.15, 0.1


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def serving(name, port, log, command, **options):
    """Gives the process's id once it listens."""
    command, deadline = list(map(str, command)), time.monotonic() + _START_SECONDS
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options) as process:
        try:
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{name} did not start:\n{Path(log.name).read_text()[-3000:]}")
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            process.kill()


def family(pid):
    """It, then all its descendants."""
    children = []
    with suppress(OSError):  # it has just ended
        for thread in Path(f"/proc/{pid}/task").iterdir():
            children += (thread / "children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def cpu_seconds(pids):
    """User and system time, with that of children that have ended."""
    ticks = 0
    for pid in pids:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / _TICKS_A_SECOND


def resident_mebibytes(pids):
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def settle(*roots):
    """Waits for these and their descendants to go idle, so that one turn's backlog does not slow the next."""

    def used():
        return cpu_seconds(pid for root in roots for pid in family(root))

    deadline = time.monotonic() + _SETTLE_SECONDS
    while time.monotonic() < deadline:
        before = used()
        time.sleep(_GLANCE_SECONDS)
        if used() - before < _IDLE_SHARE * _GLANCE_SECONDS:
            return


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
