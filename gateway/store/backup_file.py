"""A backup on disk: one ZIP file with a manifest, each table's rows, the keys and the kept seals."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO, Literal, cast

import msgspec

from gateway.store.database import DatabaseProblem
from gateway.store.private_files import drafted
from gateway.store.snapshots import Snapshot

Folder = Literal["keys", "seals"]

_MANIFEST = "manifest.json"
# These are written to disk by name, so the name may choose neither a folder nor another kind of file.
_NAMES = {"keys": re.compile(r"[^/.][^/]*\.(key|pub)"), "seals": re.compile(r"[^/.][^/]*\.(json|id)")}
_MOST_BYTES = 2**20  # of anything but rows


class BackupFile:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def rows(self, table: str) -> BinaryIO:
        """In the text format of PostgreSQL's COPY."""
        name = f"tables/{table}"
        file = self._archive.open(name, "w", force_zip64=True) if self._archive.mode == "w" else self._opened(name)
        return cast("BinaryIO", file)

    def add_files(self, folder: Folder, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._archive.writestr(f"{folder}/{name}", content)

    def files(self, folder: Folder) -> dict[str, bytes]:
        names = (name.removeprefix(f"{folder}/") for name in self._archive.namelist() if name.startswith(f"{folder}/"))
        found = {name: self._whole(f"{folder}/{name}") for name in names if name}
        if not all(map(_NAMES[folder].fullmatch, found)):
            raise zipfile.BadZipFile
        return found

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self._archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(snapshot)))

    def snapshot(self) -> Snapshot:
        return msgspec.json.decode(self._whole(_MANIFEST), type=Snapshot)

    def _whole(self, name: str) -> bytes:
        with self._opened(name) as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise zipfile.BadZipFile
        return content

    def _opened(self, name: str) -> IO[bytes]:
        try:
            return self._archive.open(name)
        except KeyError, RuntimeError:  # missing, or encrypted or packed in a way that `zipfile` cannot read
            raise zipfile.BadZipFile from None


@contextmanager
def writing(path: Path) -> Iterator[BackupFile]:
    """It appears only once it is whole. Raises DatabaseProblem."""
    try:
        if path.exists():
            raise FileExistsError
        with (
            drafted(path, os.link) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            yield BackupFile(archive)
    except FileExistsError:
        raise DatabaseProblem(f"{path} exists, and a backup overwrites nothing. Name a new file.") from None
    except OSError as error:
        mend = "Choose a folder that you may write to, on a file system with room and hard links."
        raise DatabaseProblem(f"Cannot write {path}: {error.strerror}. {mend}") from None


@contextmanager
def reading(path: Path) -> Iterator[BackupFile]:
    """Each part is checked against its CRC as it is read. Raises DatabaseProblem."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield BackupFile(archive)
    except zipfile.BadZipFile, zlib.error, EOFError, UnicodeDecodeError, msgspec.DecodeError:
        raise DatabaseProblem(f"{path} is damaged, or is not from 'remit backup'. Nothing was restored.") from None
    except OSError as error:
        raise DatabaseProblem(f"Cannot read {path}: {error.strerror}.") from None
