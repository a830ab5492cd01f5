"""Files that only the gateway's user may read, written so that a crash leaves none in part."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from gateway.store.database import DatabaseProblem


def sync_folder(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


def write_private(path: Path, content: bytes, put: Callable[[str, Path], None] = os.replace) -> None:
    """Whole or not at all, and for this user alone."""
    make_private(path.parent)
    with drafted(path, put) as file:
        file.write(content)


@contextmanager
def drafted(path: Path, put: Callable[[str, Path], None]) -> Iterator[IO[bytes]]:
    """A private file, which `put` gives its name once it is on the disk."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        put(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def read_files(folder: Path, *suffixes: str) -> dict[str, bytes]:
    """By name, without drafts."""
    found = (path for suffix in suffixes for path in folder.glob(f"[!.]*{suffix}"))
    return {path.name: path.read_bytes() for path in found}


def make_private(folder: Path) -> None:
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def explained(folder: Path, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseProblem(f"Cannot use {folder}: {error.strerror}. Set {setting}.") from None
