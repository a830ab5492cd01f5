"""Metrics over all workers. Each counts in files mapped into its memory, which the supervisor adds up at a scrape."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prometheus_client import Metric, values
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from prometheus_client.samples import Sample

_PREFIX = "remit-metrics-"


def count_in(folder: str, slot: str) -> None:
    """For a worker, before it imports `gateway.metrics`.

    The files are named for the slot and not the process, so a replacement counts on from where the dead stopped.
    """
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
    values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]


class Totals(Collector):
    """The supervisor's own series, with the workers' counters and histograms added."""

    def __init__(self, own: Collector, folder: Path) -> None:
        self._own = own
        self._folder = folder

    def collect(self) -> Iterator[Metric]:
        # A file is empty for a moment after it is made.
        files = [file for file in self._folder.iterdir() if not file.name.startswith("gauge") and file.stat().st_size]
        merged = MultiProcessCollector.merge(files)  # type: ignore[no-untyped-call]
        counted = {family.name: family.samples for family in merged}
        for family in self._own.collect():
            family.samples = _summed([*family.samples, *counted.get(family.name, ())])
            yield family


def _summed(samples: list[Sample]) -> list[Sample]:
    sums: dict[object, Sample] = {}
    for sample in samples:
        series = (sample.name, frozenset(sample.labels.items()))
        sums[series] = sample._replace(value=sample.value + sums[series].value) if series in sums else sample
    return list(sums.values())


@contextmanager
def private_folder() -> Iterator[Path]:
    """Locked while in use, which tells the next supervisor, and systemd's cleaner, to leave it alone."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        _remove_if_abandoned(other)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, _locked(Path(folder), fcntl.LOCK_EX):
        yield Path(folder)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        # An empty one may be so new that it is not locked yet.
        if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
            with _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, how)
        yield
    finally:
        os.close(handle)
