"""Sliding windows in bounded memory. Times are seconds, and never go back.

Each `add` returns 0 while the window is under its threshold. Otherwise it returns how many of the calls that fill
the window it has not yet reported, so that the sum over a burst is the size of the burst.
"""

from array import array
from collections import OrderedDict, deque


class _Window:
    __slots__ = ("_seconds", "_unreported")

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        self._unreported = 0

    def _report(self, held: int) -> int:
        calls, self._unreported = min(self._unreported, held), 0
        return calls


class Calls(_Window):
    """Exact, and keeps no more times than its threshold."""

    __slots__ = ("_times",)

    def __init__(self, threshold: int, seconds: int) -> None:
        super().__init__(seconds)
        self._times: deque[float] = deque(maxlen=threshold)

    def add(self, at: float) -> int:
        times = self._times
        times.append(at)
        self._unreported += 1
        return self._report(len(times)) if len(times) == times.maxlen and at - times[0] < self._seconds else 0


class Resources(_Window):
    """Exact, and keeps the hashes of no more resources than its threshold."""

    __slots__ = ("_last_used", "_threshold")

    def __init__(self, threshold: int, seconds: int) -> None:
        super().__init__(seconds)
        self._threshold = threshold
        self._last_used: OrderedDict[int, float] = OrderedDict()

    def add(self, at: float, resource: str) -> int:
        last_used, key = self._last_used, hash(resource)
        last_used[key] = at
        last_used.move_to_end(key)
        self._unreported += 1
        if len(last_used) > self._threshold:
            last_used.popitem(last=False)
        is_full = len(last_used) == self._threshold and at - next(iter(last_used.values())) < self._seconds
        return self._report(self._threshold) if is_full else 0


class Tally(_Window):
    """For a threshold that changes and may be huge: a ring with a count for each whole second."""

    __slots__ = ("_counts", "_latest", "_total")

    def __init__(self, seconds: int) -> None:
        super().__init__(seconds)
        self._counts = array("I", [0]) * seconds
        self._latest = self._total = 0

    def add(self, at: float, threshold: int | None) -> int:
        second, counts, size = int(at), self._counts, self._seconds
        if second != self._latest:
            for passed in range(max(self._latest, second - size) + 1, second + 1):
                self._total -= counts[passed % size]
                counts[passed % size] = 0
            self._latest = second
        counts[second % size] += 1
        self._total += 1
        self._unreported += 1
        return self._report(self._total) if threshold and self._total >= threshold else 0
