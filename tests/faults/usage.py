"""What each gateway process holds over time, and whether that stays flat."""

import statistics
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import resident_mebibytes

# By how much each may rise. Pools grow and shrink with the load, and calls are in flight as a sample is taken.
_LEEWAY = {"MiB": 5, "descriptors": 8, "database connections": 4}


class Trend(NamedTuple):
    """The medians of the four quarters of a run. The first is the warm-up, and is not judged."""

    process: str
    measure: str
    quarters: list[float]

    @property
    def is_flat(self):
        return self.quarters[3] - self.quarters[1] <= _LEEWAY[self.measure]


class Usage:
    def __init__(self, nodes, database_ports):
        self._database_ports, self._samples = database_ports, defaultdict(list)
        self._pids = {f"{node.name} supervisor": node.process.pid for node in nodes}
        self._pids |= {f"{node.name} worker {n}": pid for node in nodes for n, pid in enumerate(node.workers, 1)}

    def sample(self):
        to_database = self._sockets_to_database()
        for process, pid in self._pids.items():
            held = _descriptors(pid)
            values = resident_mebibytes([pid]), len(held), len(to_database.intersection(held))
            for measure, value in zip(_LEEWAY, values, strict=True):
                self._samples[process, measure].append(value)

    def trends(self):
        return [Trend(*which, quarters(values)) for which, values in self._samples.items()]

    def _sockets_to_database(self):
        rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:])
        return {f"socket:[{row[9]}]" for row in rows if int(row[2].partition(":")[2], 16) in self._database_ports}


def quarters(values):
    return [statistics.median(values[len(values) * n // 4 : len(values) * (n + 1) // 4]) for n in range(4)]


def _descriptors(pid):
    held = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            held.append(str(link.readlink()))
    return held
