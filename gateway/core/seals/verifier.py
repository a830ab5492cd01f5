"""Checks an export a line at a time, holding no more than one seal's records."""

import codecs
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import timedelta
from typing import Any

from gateway.core.seals import documents
from gateway.core.seals.assertions import Assertions
from gateway.core.seals.documents import MOST_RECORDS, Archived, Header, Month, Seal, Signed, link_to
from gateway.core.seals.places import Found, Problem, differences
from gateway.core.seals.records import RECORD_BEGINS, hashed, read_record

_LEEWAY = timedelta(minutes=10)  # for a slow commit, and for clocks that differ


class NotAnExport(Exception):
    pass


class Verifier:
    """With `pins`, only those keys are trusted. Without, those that the header names are."""

    def __init__(self, first_line: bytes, pins: Collection[str] = ()) -> None:
        header = documents.read(Header, first_line.removeprefix(codecs.BOM_UTF8))
        if header is None:
            raise NotAnExport
        self._signed_header, self.header = header, header.body
        self.trusted = frozenset(pins or self.header.keys)
        self.signatures = Counter[str]()
        self.records = self.seals = 0
        self.archives: dict[str, Archived] = {}
        self.archived_records = Counter[str]()
        self.assertions = Assertions()
        self.longest_wait = timedelta(0)  # of a record for its seal
        self._link, self._last_seq = self.header.after, self.header.after_seq
        self._caught_up_at = self.header.caught_up_at
        self._last_key: str | None = None
        self._waiting: list[tuple[str, Found]] = []  # for their seal, each with its month

    def problems(self, other_lines: Iterable[bytes]) -> Iterator[Problem]:
        yield from self._check_signer(self._signed_header, "The header")
        if self.header.former_id:
            yield _replaced(self.header)
        for number, raw in enumerate(other_lines, start=2):
            line = raw.rstrip(b"\r\n")
            if line.startswith(RECORD_BEGINS):
                yield from self._take_record(line, number)
            elif seal := documents.read(Seal, line):
                yield from self._take_seal(seal)
            elif archive := documents.read(Archived, line):
                yield from self._take_archive(archive)
            elif line:
                yield _unreadable(number)
        yield from self._unsealed(len(self._waiting))
        yield from self._check_end()

    def _take_record(self, line: bytes, number: int) -> Iterator[Problem]:
        try:
            record, detail = read_record(line)
            found = Found(hashed(record, line), record.at, None if record.may_be_late else record.moment)
            self._waiting.append((found.hashed.month, found))
        except ValueError, RecursionError:
            yield _unreadable(number)
            return
        self.records += 1
        if record.kind == "event":
            is_whole = self.header.after is None and not self.archives
            if fault := self.assertions.fault(record, detail, has_every_enrolment=is_whole):
                yield found.problem("passkey", f"The {found} {fault}.", self._next_number)
        if len(self._waiting) > 2 * MOST_RECORDS:
            yield from self._unsealed(MOST_RECORDS)

    def _take_seal(self, signed: Signed[Seal]) -> Iterator[Problem]:
        seal = signed.body
        self.seals += 1
        if seal.number > self._next_number:
            yield from self._unsealed(sum(found.hashed.seq <= seal.after_seq for _, found in self._waiting))
            yield self._gap(seal.number - 1, f"before seal {seal.number} of {seal.at:%Y-%m-%dT%H:%M:%SZ}")
        elif seal.previous != self._link:
            followed = f"a seal {seal.previous.number} that is not the one before it" if seal.previous else "no seal"
            yield Problem("chain", f"The seal follows {followed}: history was rewritten.", seal.number)
        elif seal.after_seq != self._last_seq:
            yield Problem("chain", "The seal does not begin where the one before it ends.", seal.number)
        yield from self._check_signer(signed, "The seal", seal.number)
        yield from self._compare(seal)
        self._link, self._last_seq, self._waiting = link_to(signed), seal.last_seq, []
        self._caught_up_at = seal.caught_up_at

    def _compare(self, seal: Seal) -> Iterator[Problem]:
        by_month = defaultdict(list)
        for month, found in self._waiting:
            by_month[month].append(found)
        for month in sorted({*seal.months, *by_month}):
            sealed, archive = seal.months.get(month) or Month.of([]), self.archives.get(month)
            if archive and seal.number <= archive.last_seal and not by_month[month]:
                self.archived_records[month] += sealed.count
            else:
                records = by_month[month]
                yield from differences(seal.number, month, sealed, records) or self._check_dates(seal, records)

    def _check_dates(self, seal: Seal, records: list[Found]) -> Iterator[Problem]:
        for found in records:
            if found.due_at is None:
                continue
            self.longest_wait = max(self.longest_wait, seal.at - found.due_at)
            if self._caught_up_at and self._caught_up_at - found.due_at > _LEEWAY:
                text = f"The {found} was not there at {self._caught_up_at:%Y-%m-%dT%H:%M:%SZ}: it is backdated."
                yield found.problem("backdated", text, seal.number)

    def _take_archive(self, signed: Signed[Archived]) -> Iterator[Problem]:
        archive = signed.body
        what = f"The statement that {archive.month} was archived"
        if documents.hash_of(signed.line) not in self.header.archives:
            yield Problem("archive", f"{what} is not part of this export.")
            return
        yield from self._check_signer(signed, what)
        if signed.is_by(self.trusted) and archive.organization == self.header.organization:
            self.archives[archive.month] = archive
        if archive.problems and self.header.after is None:
            yield Problem("archive", f"The trail did not verify when {archive.month} was archived in {archive.file}.")

    def _check_signer(self, signed: Signed[Any], what: str, seal: int | None = None) -> Iterator[Problem]:
        if not signed.is_genuine:
            yield Problem("signature", f"{what} was altered: its signature is wrong.", seal)
            return
        # One problem for a run of seals by the same stranger.
        if signed.key not in self.trusted and (seal is None or signed.key != self._last_key):
            yield Problem("key", f"{what} is signed by {signed.key}, which is not a trusted key.", seal)
        if signed.body.organization != self.header.organization:
            yield Problem("organization", f"{what} is another organization's.", seal)
        self.signatures[signed.key] += 1
        self._last_key = signed.key if seal else None

    def _check_end(self) -> Iterator[Problem]:
        last = self.header.last
        if self._next_number <= last.number:
            yield self._gap(last.number, "at the end")
        elif self._link != last:
            yield Problem("chain", f"The export must end with the gateway's own seal {last.number}.", last.number)

    def _unsealed(self, count: int) -> Iterator[Problem]:
        if count:
            first, last = self._waiting[0][1], self._waiting[count - 1][1]
            which = f"the {first}" if count == 1 else f"{count} records, from the {first} to the {last}"
            yield first.problem("unsealed", f"No seal covers {which}.", None)
            del self._waiting[:count]

    def _gap(self, last: int, where: str) -> Problem:
        first = self._next_number
        which = f"Seal {first} is" if first == last else f"Seals {first} to {last} are"
        return Problem("cut", f"{which} missing {where}.", first)

    @property
    def _next_number(self) -> int:
        return self._link.number + 1 if self._link else 1


def _replaced(header: Header) -> Problem:
    return Problem(
        "replaced",
        f"The gateway knew {header.name} as {header.former_id}, so this is another trail under its name. "
        "If the database is meant to be new, the operator moves the folder 'seals' out of each gateway's state_dir.",
    )


def _unreadable(number: int) -> Problem:
    return Problem("unreadable", f"Line {number} is neither a record nor a seal.")
