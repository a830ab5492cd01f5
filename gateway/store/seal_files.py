"""What sealing keeps outside the database: the signing keys, and this node's copy of each newest seal."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gateway.core.seals import documents
from gateway.core.seals.documents import Seal, Signed, public_key
from gateway.store.database import DatabaseProblem


@dataclass(frozen=True, slots=True)
class Keys:
    """Read afresh at each use, so that a rotation needs no restart."""

    folder: Path

    def prepare(self) -> None:
        """Makes the first key if there is none. Nothing else does, or a wrong folder would pass for the right one."""
        with _explained(self.folder, "keys_dir"):
            if not self._private.exists():
                with suppress(FileExistsError):  # another process was first
                    self._trust(self._generate(os.link))

    def signer(self) -> Ed25519PrivateKey:
        with _explained(self.folder, "keys_dir"):
            if not self._private.exists():
                mend = "Use the gateway's own file with --config, or set keys_dir to its keys."
                raise DatabaseProblem(f"There is no signing key in {self.folder}. {mend}")
            pem = self._private.read_bytes()
        with suppress(ValueError, TypeError, UnsupportedAlgorithm):
            if isinstance(key := serialization.load_pem_private_key(pem, None), Ed25519PrivateKey):
                return key
        raise DatabaseProblem(f"{self._private} must hold an Ed25519 key in PEM, with no passphrase.")

    def trusted(self) -> list[str]:
        """The public keys, that which signs now first."""
        current = public_key(self.signer())
        with _explained(self.folder, "keys_dir"):
            files = sorted(self.folder.glob("seal-*.pub"))
            return list(dict.fromkeys([current, *map(_public_key_in, files)]))

    def rotate(self) -> None:
        self.prepare()
        with _explained(self.folder, "keys_dir"), _locked(self.folder):
            self._trust(self.signer())  # a key that the operator put here has no public file yet
            self._trust(self._generate(os.replace))

    def _generate(self, put: Callable[[str, Path], None]) -> Ed25519PrivateKey:
        key = Ed25519PrivateKey.generate()
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        _write(self._private, key.private_bytes(*form), put)
        return key

    def _trust(self, key: Ed25519PrivateKey) -> None:
        public = public_key(key)
        _write(self.folder / f"seal-{public[:16]}.pub", f"{public}\n".encode())

    @property
    def _private(self) -> Path:
        return self.folder / "seal.key"


@dataclass(frozen=True, slots=True)
class KeptSeals:
    folder: Path

    def prepare(self) -> None:
        with _explained(self.folder, "state_dir"):
            _make_private(self.folder)

    def newest(self, organization: UUID) -> Signed[Seal] | None:
        path = self._path(organization)
        with _explained(self.folder, "state_dir"):
            if not path.exists():
                return None
            if seal := documents.read(Seal, path.read_bytes().strip()):
                return seal
        raise DatabaseProblem(f"{path} does not hold a seal. Copy it from another gateway, or remove it.")

    def keep(self, seal: Signed[Seal]) -> None:
        """Only forwards, whichever process comes last."""
        self.prepare()
        with _explained(self.folder, "state_dir"), _locked(self.folder):
            kept = self.newest(seal.body.organization)
            if kept is None or kept.body.number < seal.body.number:
                _write(self._path(seal.body.organization), seal.line + b"\n")

    def organizations(self) -> set[UUID]:
        """That have a seal here."""
        found = set()
        with _explained(self.folder, "state_dir"):
            for path in self.folder.glob("*.json"):
                with suppress(ValueError):
                    found.add(UUID(path.stem))
        return found

    def first_id_of(self, name: str, present_id: UUID) -> UUID:
        """The id that the organization of this name had when it was first seen here."""
        path = self.folder / f"{file_name_for(name)}.id"
        with _explained(self.folder, "state_dir"):
            if not path.exists():
                with suppress(FileExistsError):
                    _write(path, f"{present_id}\n".encode(), os.link)
            with suppress(ValueError):
                return UUID(path.read_text().strip())
        raise DatabaseProblem(f"{path} does not hold an id. Copy it from another gateway, or remove it.")

    def _path(self, organization: UUID) -> Path:
        return self.folder / f"{organization}.json"


def file_name_for(organization: str) -> str:
    """The name comes from the database, which must not get to choose a path."""
    return quote(organization, safe="")


def sync_folder(folder: Path) -> None:
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


def _public_key_in(file: Path) -> str:
    with suppress(ValueError):
        if len(key := bytes.fromhex(file.read_text(encoding="utf-8-sig"))) == 32:
            return key.hex()
    raise DatabaseProblem(f"{file} must hold a public key, as 'remit trail keys' prints it.")


def _write(path: Path, content: bytes, put: Callable[[str, Path], None] = os.replace) -> None:
    """Whole or not at all, and for this user alone."""
    _make_private(path.parent)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        put(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def _make_private(folder: Path) -> None:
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
def _locked(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _explained(folder: Path, setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatabaseProblem(f"Cannot use {folder}: {error.strerror}. Set {setting}.") from None
