"""Killing and freezing a process that the suite started, with all its descendants."""

import os
import signal
from contextlib import contextmanager, suppress

from benchmarks.processes import family
from tests.support.processes import is_running, until


@contextmanager
def frozen(root):
    """Gives their ids."""
    _send([root], signal.SIGSTOP)  # first, so that it starts no child that would be missed
    members = family(root)
    try:
        _send(members, signal.SIGSTOP)
        yield members
    finally:
        _send(members, signal.SIGCONT)


async def kill(root):
    with frozen(root) as members:
        _send(members, signal.SIGKILL)
    await until(lambda: not any(map(is_running, members)))


def _send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
