"""A description's files, and the references between them. Nothing is read that the person did not allow."""

import http.client
import os
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from gateway.importers.drafts import CannotImport
from gateway.importers.openapi.parsing import parse

MAX_BYTES = 64 * 2**20  # of all files together
MAX_FILES = 20_000
MAX_HOPS = 32  # from a reference to a reference
_PATIENCE_SECONDS = 30


class Unresolved(Exception):
    """Its message is a clause that names the reference, and says why."""


@dataclass(frozen=True, slots=True)
class Node:
    """A value, and the file that its references start from. What has the wrong type reads as empty."""

    value: Any
    file: str

    def __getitem__(self, key: str) -> Node:
        return Node(self.members.get(key), self.file)

    @property
    def members(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        is_text = isinstance(self.value, str | int | float) and not isinstance(self.value, bool)
        return str(self.value).encode(errors="replace").decode().strip() if is_text else ""

    @property
    def is_reference(self) -> bool:
        return isinstance(self.members.get("$ref"), str)

    def entries(self) -> Iterator[tuple[str, Node]]:
        return ((key, self[key]) for key in self.members)

    def elements(self) -> list[Node]:
        return [Node(value, self.file) for value in self.value] if isinstance(self.value, list) else []


class Documents:
    """Raises CannotImport and InvalidFile."""

    def __init__(self, path: Path, folders: Sequence[Path] = (), origins: Sequence[str] = ()) -> None:
        self.size = 0
        self.further: list[str] = []  # the other files that were read
        self.unresolved: dict[str, None] = {}
        self._folders = [folder.resolve() for folder in (path.resolve().parent, *folders)]
        self._origins = [urlsplit(origin)[:2] for origin in origins]
        self._targets: dict[tuple[str, str], Node] = {}
        try:
            self.root = Node(self._parsed(path, self._read(path)), path.resolve().as_uri())
        except OSError as error:
            raise CannotImport(f"{path} cannot be read: {error.strerror}.") from None
        self._files: dict[str, Node | str] = {self.root.file: self.root}  # or why there is none
        self.is_swagger = self.root["swagger"].text in ("2", "2.0")
        version = self.root["openapi"].text.split(".")[:2]
        self.is_json_schema = version == ["3", "1"]
        if not (self.is_swagger or self.is_json_schema or version == ["3", "0"]):
            raise CannotImport(f"{path} does not say that it is Swagger 2.0, or OpenAPI 3.0 or 3.1.")

    def followed(self, node: Node) -> Node:
        """What `node` stands for. Raises Unresolved."""
        return self.chain(node)[-1]

    def chain(self, node: Node) -> list[Node]:
        """`node`, what it refers to, and so on. Raises Unresolved."""
        chain = [node]
        while chain[-1].is_reference:
            if len(chain) > MAX_HOPS:
                raise self._failure(node, "it leads only to more references")
            chain.append(self.target(chain[-1]))
        return chain

    def target(self, reference: Node) -> Node:
        """Raises Unresolved."""
        key = reference.file, reference.value["$ref"]
        if key not in self._targets:
            try:
                address, pointer = urldefrag(key[1])
                self._targets[key] = _at(self._file(urljoin(reference.file, address), reference.file), pointer)
            except ValueError as error:
                raise self._failure(reference, str(error)) from None
        return self._targets[key]

    def _failure(self, reference: Node, why: str) -> Unresolved:
        clause = f'the reference "{reference["$ref"].text[:200]}" was not followed, since {why}'
        self.unresolved[clause] = None
        return Unresolved(clause)

    def _file(self, url: str, referrer: str) -> Node:
        parts = urlsplit(url)
        if parts[:2] == ("file", "") and referrer.startswith("file:"):
            try:
                url = Path(urllib.request.url2pathname(parts.path)).resolve().as_uri()
            except OSError, RuntimeError:
                raise ValueError("its path cannot be followed") from None
        elif parts.scheme not in ("http", "https"):
            raise ValueError("it names no file that may be read from there")
        if url not in self._files:
            if len(self._files) >= MAX_FILES:
                raise CannotImport(f"The description refers to more than {MAX_FILES:,} files.")
            try:
                self._files[url] = Node(self._local(url) if url.startswith("file:") else self._remote(url), url)
            except ValueError as error:
                self._files[url] = str(error)
        if isinstance(found := self._files[url], str):
            raise ValueError(found)
        return found

    def _local(self, url: str) -> Any:
        path = Path(urllib.request.url2pathname(urlsplit(url).path))
        within = [path.relative_to(folder) for folder in self._folders if path.is_relative_to(folder)]
        if not within:
            raise ValueError("it is outside the description's folder (see --allow-folder)")
        if all(any(part.startswith(".") for part in way.parts) for way in within):
            raise ValueError("it is a dot file or in a dot folder, where secrets are kept")
        try:
            if not path.is_file():
                raise ValueError("there is no such file")
            content = self._read(path)
        except OSError:
            raise ValueError("its file cannot be read") from None
        self.further.append(os.path.relpath(path, self._folders[0]))
        return self._parsed(path, content)

    def _remote(self, url: str) -> Any:
        if urlsplit(url)[:2] not in self._origins:
            raise ValueError("it is on the network (see --allow-origin)")
        try:
            with urllib.request.build_opener(_NoRedirects).open(url, timeout=_PATIENCE_SECONDS) as reply:
                self.further.append(url)
                return self._parsed(Path(urlsplit(url).path), reply.read(MAX_BYTES + 1))
        except urllib.error.HTTPError as error:
            raise ValueError(f"its server answered {error.code}") from None
        except OSError, http.client.HTTPException:
            raise ValueError("its server cannot be reached") from None

    def _read(self, path: Path) -> bytes:
        with path.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)

    def _parsed(self, name: Path, content: bytes) -> Any:
        self.size += len(content)
        if self.size > MAX_BYTES:
            raise CannotImport(f"The description is larger than {MAX_BYTES >> 20} MiB.")
        return parse(name, content)


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect could leave the origins that were allowed."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _at(document: Node, pointer: str) -> Node:
    first, *steps = unquote(pointer).split("/")
    if first:
        raise ValueError("it names an anchor, not a place")
    value = document.value
    for step in (step.replace("~1", "/").replace("~0", "~") for step in steps):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except LookupError, TypeError, ValueError:
            raise ValueError("nothing is at that place") from None
    return Node(value, document.file)
