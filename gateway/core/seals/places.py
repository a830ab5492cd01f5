"""Where the records under a seal differ from what was sealed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from typing import NamedTuple
from uuid import UUID

import msgspec

from gateway.core.seals.documents import ID_BYTES_IN_MARK, MARK_BYTES, Month, mark_of
from gateway.core.seals.records import Hashed

_MOST_ENDINGS_SHOWN = 5


class Problem(msgspec.Struct, frozen=True):
    """For records that are missing, `record` is the one beside the hole."""

    kind: str
    text: str
    seal: int | None = None
    record: UUID | None = None
    at: str | None = None


class Found(NamedTuple):
    hashed: Hashed
    at: str
    due_at: datetime | None  # from when it has waited for a seal; None if it may be written late

    def __str__(self) -> str:
        return f"record {self.hashed.id} of {self.at}"

    def problem(self, kind: str, text: str, seal: int | None) -> Problem:
        return Problem(kind, text, seal, self.hashed.id, self.at)


def differences(seal: int, month: str, sealed: Month, found: Sequence[Found]) -> list[Problem]:
    if Month.of([one.hashed for one in found]) == sealed:
        return []
    # A mark is short enough to forge, and then only the seal can be named.
    whole = Problem("edited", f"The records of {month} are not those that were sealed.", seal)
    return list(_by_marks(seal, month, sealed, found)) or [whole]


def _by_marks(seal: int, month: str, sealed: Month, found: Sequence[Found]) -> Iterator[Problem]:
    marks = [sealed.marks[start : start + MARK_BYTES] for start in range(0, len(sealed.marks), MARK_BYTES)]
    places = _sealed_places(marks, [mark_of(one.hashed) for one in found])
    present = {place: one for place, one in zip(places, found, strict=True) if place is not None}
    edited = {place for place, one in present.items() if mark_of(one.hashed) != marks[place]}
    moved = _moved(list(present), edited)
    for place, one in zip(places, found, strict=True):
        if place is None:
            yield one.problem("added", f"The {one} was added after sealing.", seal)
        elif place in moved:
            yield one.problem("moved", f"The {one} was moved.", seal)
        elif place in edited:
            yield one.problem("edited", f"The {one} was edited.", seal)
    for is_present, run in groupby(range(len(marks)), present.__contains__):
        if not is_present:
            yield _hole(seal, month, list(run), marks, present)


def _sealed_places(sealed: list[bytes], found: list[bytes]) -> list[int | None]:
    """Of each record found: by its whole mark, or failing that by its id."""
    places: list[int | None] = [None] * len(found)
    for length in (MARK_BYTES, ID_BYTES_IN_MARK):
        free = defaultdict(list)
        for place in sorted(set(range(len(sealed))).difference(places), reverse=True):
            free[sealed[place][:length]].append(place)
        for position, mark in enumerate(found):
            if places[position] is None and free[mark[:length]]:
                places[position] = free[mark[:length]].pop()
    return places


def _moved(order: list[int], edited: set[int]) -> set[int]:
    """A move in the database changes `seq`, and so the line. In a file it need not."""
    displaced = {place for place, due in zip(order, sorted(order), strict=True) if place != due}
    steps_back = (pair for pair in pairwise(order) if pair[0] > pair[1])
    return displaced & edited or displaced & {place for pair in steps_back for place in pair}


def _hole(seal: int, month: str, run: list[int], marks: list[bytes], present: dict[int, Found]) -> Problem:
    endings = [f"…{marks[place][:ID_BYTES_IN_MARK].hex()}" for place in run[:_MOST_ENDINGS_SHOWN]]
    ids = ", ".join(endings) + " and more" * (len(run) > len(endings))
    what = f"A record of {month} ({ids}) is" if len(run) == 1 else f"{len(run)} records of {month} ({ids}) are"
    for side, place in (("after", run[0] - 1), ("before", run[-1] + 1)):
        if neighbour := present.get(place):
            return neighbour.problem("missing", f"{what} missing {side} the {neighbour}.", seal)
    return Problem("missing", f"{what} missing.", seal)
