"""A backup on disk: one ZIP file with a manifest, each table's rows, the keys and the kept seals."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, cast

import msgspec

from gateway.store.database import DatabaseProblem
from gateway.store.private_files import drafted
from gateway.store.snapshots import Snapshot

Folder = Literal["keys", "seals"]

_MANIFEST = "manifest.json"
_PLAIN_NAME = re.compile(r"[^/\0.][^/\0]*")


class BackupFile:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def rows(self, table: str) -> BinaryIO:
        """In the text format of PostgreSQL's COPY."""
        file = self._archive.open(f"tables/{table}", "w" if self._archive.mode == "w" else "r", force_zip64=True)
        return cast("BinaryIO", file)

    def add_files(self, folder: Folder, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            self._archive.writestr(f"{folder}/{name}", content)

    def files(self, folder: Folder) -> dict[str, bytes]:
        names = (name.removeprefix(f"{folder}/") for name in self._archive.namelist() if name.startswith(f"{folder}/"))
        return {name: self._archive.read(f"{folder}/{name}") for name in names if _PLAIN_NAME.fullmatch(name)}

    def add_snapshot(self, snapshot: Snapshot) -> None:
        self._archive.writestr(_MANIFEST, msgspec.json.format(msgspec.json.encode(snapshot)))

    def snapshot(self) -> Snapshot:
        return msgspec.json.decode(self._archive.read(_MANIFEST), type=Snapshot)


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
        raise DatabaseProblem(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def reading(path: Path) -> Iterator[BackupFile]:
    """Each part is checked against its CRC as it is read. Raises DatabaseProblem."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield BackupFile(archive)
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, msgspec.DecodeError:
        raise DatabaseProblem(f"{path} is damaged, or is not from 'remit backup'. Nothing was restored.") from None
    except OSError as error:
        raise DatabaseProblem(f"Cannot read {path}: {error.strerror}.") from None
