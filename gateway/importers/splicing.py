"""Adds lines to a catalogue that a person has edited. Every line of theirs stays as it is, byte for byte."""

import codecs
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gateway.catalogue.problems import InvalidFile
from gateway.catalogue.yaml_file import Place, parse_yaml, read_yaml
from gateway.importers import writing
from gateway.importers.drafts import CannotImport

_LINE = re.compile(r"[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029])|.+")  # as YAML counts them


class EditedFile:
    """Raises InvalidFile and CannotImport."""

    def __init__(self, path: Path) -> None:
        self.file = read_yaml(path)
        content = path.read_bytes()
        self._mark = "\ufeff" if content.startswith(codecs.BOM_UTF8) else ""
        self._newline = "\r\n" if b"\r\n" in content else "\n"
        try:
            self._lines: list[str] = _LINE.findall(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise CannotImport(f"{path} is not in UTF-8; save it as UTF-8.") from None
        self._before = defaultdict[int, list[str]](list)
        self._added: dict[Place, Mapping[str, object]] = {}

    def add(self, place: Place, entries: Mapping[str, object]) -> None:
        """At the top of the mapping, where they are seen and split nothing. One that is missing is made."""
        if not entries:
            return
        self._added[place] = entries
        if place not in self.file.lines:
            place, entries = place[:-1], {str(place[-1]): entries}
        inside = [line for where, line in self.file.lines.items() if where[:-1] == place]
        if not inside or place not in self.file.lines:
            raise self._not_in_block_style()
        self._before[self.file.lines[place]] += writing.fragment(entries, self._indent(min(inside) - 1))

    def remark(self, place: Place, remark: str, *, holds: bool) -> None:
        """Puts a comment above a key, or takes it away once it no longer holds."""
        if place in self.file.lines:
            at = self.file.lines[place] - 1
            is_there = self._lines[at - 1].strip() == f"# {remark}"
            if holds and not is_there:
                self._before[at].append(f"{' ' * self._indent(at)}# {remark}")
            elif is_there and not holds:
                self._lines[at - 1] = ""

    def text(self) -> str:
        """Checked to hold what the file did, and what was added, and nothing else."""
        text = self._mark + "".join(
            "".join(added + self._newline for added in self._before.get(at, ())) + line
            for at, line in enumerate(self._lines)
        )
        try:
            data, former = parse_yaml(self.file.path, text.encode()).data, self.file.data
            for place, entries in self._added.items():
                data, former = _without(data, place, entries), _without(former, place, {})
        except InvalidFile, LookupError, TypeError:
            raise self._not_in_block_style() from None
        if data != former:
            raise self._not_in_block_style()
        return text

    def _indent(self, at: int) -> int:
        return len(self._lines[at]) - len(self._lines[at].lstrip(" "))

    def _not_in_block_style(self) -> CannotImport:
        return CannotImport(
            f"Nothing can be added to {self.file.path} as it is written. Write the upstream, its tools and its groups "
            "one to a line, not in { } and not shared through an anchor."
        )


def _without(tree: dict[Any, Any], place: Place, keys: Mapping[str, object]) -> dict[Any, Any]:
    if place:
        return tree | {place[0]: _without(tree.get(place[0], {}), place[1:], keys)}
    if not tree.keys() >= keys.keys():
        raise LookupError
    return {key: value for key, value in tree.items() if key not in keys}
