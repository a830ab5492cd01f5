"""What sealing keeps outside the database: the signing keys, and this node's copy of each newest seal."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote
from uuid import UUID

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from gateway.core.seals import documents
from gateway.core.seals.documents import Seal, Signed, public_key
from gateway.store.database import DatabaseProblem
from gateway.store.private_files import explained, locked, make_private, read_files, write_private


@dataclass(frozen=True, slots=True)
class Keys:
    """Read afresh at each use, so that a rotation needs no restart."""

    folder: Path

    def prepare(self) -> None:
        """Makes the first key if there is none. Nothing else does, or a wrong folder would pass for the right one."""
        with explained(self.folder, "keys_dir"):
            if not self._private.exists():
                with suppress(FileExistsError):  # another process was first
                    self._trust(self._generate(os.link))

    def signer(self) -> Ed25519PrivateKey:
        with explained(self.folder, "keys_dir"):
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
        with explained(self.folder, "keys_dir"):
            files = sorted(self.folder.glob("seal-*.pub"))
            return list(dict.fromkeys([current, *map(_public_key_in, files)]))

    def rotate(self) -> None:
        self.prepare()
        with explained(self.folder, "keys_dir"), locked(self.folder):
            self._trust(self.signer())  # a key that the operator put here has no public file yet
            self._trust(self._generate(os.replace))

    def files(self) -> dict[str, bytes]:
        """The keys of identity tokens too."""
        with explained(self.folder, "keys_dir"):
            return read_files(self.folder, ".key", ".pub")

    def require_room_for(self, saved: Mapping[str, bytes]) -> None:
        """Keys that have been rotated since will do, if they still trust those that were saved."""
        if self._private.name not in saved:
            raise DatabaseProblem("The backup has no signing key, so its trail would not verify. Use another copy.")
        present = self.files()
        if self._private.name not in present:
            _require_no_other(self.folder, present, saved, "keys_dir")
            return
        public = {content.decode("utf-8-sig").strip() for name, content in saved.items() if name.endswith(".pub")}
        is_same = present[self._private.name] == saved[self._private.name]
        if not ((is_same or public) and public <= set(self.trusted())):
            mend = "Set keys_dir to a new folder, or to the keys of the gateway that was backed up."
            raise DatabaseProblem(f"{self.folder} holds other keys, and a restore overwrites nothing. {mend}")

    def put_back(self, saved: Mapping[str, bytes]) -> None:
        """Unless there is a signing key. That goes last, to mark the folder as whole."""
        with explained(self.folder, "keys_dir"):
            if not self._private.exists():
                _add_missing(self.folder, dict(sorted(saved.items(), key=lambda it: it[0] == self._private.name)))

    def _generate(self, put: Callable[[str, Path], None]) -> Ed25519PrivateKey:
        key = Ed25519PrivateKey.generate()
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        write_private(self._private, key.private_bytes(*form), put)
        return key

    def _trust(self, key: Ed25519PrivateKey) -> None:
        public = public_key(key)
        write_private(self.folder / f"seal-{public[:16]}.pub", f"{public}\n".encode())

    @property
    def _private(self) -> Path:
        return self.folder / "seal.key"


@dataclass(frozen=True, slots=True)
class KeptSeals:
    folder: Path

    @classmethod
    def of(cls, state_dir: Path) -> Self:
        return cls(state_dir / "seals")

    def prepare(self) -> None:
        with explained(self.folder, "state_dir"):
            make_private(self.folder)

    def newest(self, organization: UUID) -> Signed[Seal] | None:
        path = self._path(organization)
        with explained(self.folder, "state_dir"):
            if not path.exists():
                return None
            if seal := documents.read(Seal, path.read_bytes().strip()):
                return seal
        raise DatabaseProblem(f"{path} does not hold a seal. Copy it from another gateway, or remove it.")

    def keep(self, seal: Signed[Seal]) -> None:
        """Only forwards, whichever process comes last."""
        self.prepare()
        with explained(self.folder, "state_dir"), locked(self.folder):
            kept = self.newest(seal.body.organization)
            if kept is None or kept.body.number < seal.body.number:
                write_private(self._path(seal.body.organization), seal.line + b"\n")

    def organizations(self) -> set[UUID]:
        """That have a seal here."""
        found = set()
        with explained(self.folder, "state_dir"):
            for path in self.folder.glob("*.json"):
                with suppress(ValueError):
                    found.add(UUID(path.stem))
        return found

    def first_id_of(self, name: str, present_id: UUID) -> UUID:
        """The id that the organization of this name had when it was first seen here."""
        path = self.folder / f"{file_name_for(name)}.id"
        with explained(self.folder, "state_dir"):
            if not path.exists():
                with suppress(FileExistsError):
                    write_private(path, f"{present_id}\n".encode(), os.link)
            with suppress(ValueError):
                return UUID(path.read_text().strip())
        raise DatabaseProblem(f"{path} does not hold an id. Copy it from another gateway, or remove it.")

    def files(self) -> dict[str, bytes]:
        with explained(self.folder, "state_dir"):
            return read_files(self.folder, ".json", ".id")

    def require_room_for(self, saved: Mapping[str, bytes]) -> None:
        _require_no_other(self.folder, self.files(), saved, "state_dir")

    def put_back(self, saved: Mapping[str, bytes]) -> None:
        with explained(self.folder, "state_dir"):
            _add_missing(self.folder, saved)

    def _path(self, organization: UUID) -> Path:
        return self.folder / f"{organization}.json"


def file_name_for(organization: str) -> str:
    """The name comes from the database, which must not get to choose a path."""
    return quote(organization, safe="")


def _require_no_other(folder: Path, present: Mapping[str, bytes], saved: Mapping[str, bytes], setting: str) -> None:
    for name, content in present.items():
        if saved.get(name) != content:
            mend = f"Keep it, and set {setting} to a new folder."
            raise DatabaseProblem(f"{folder / name} is not the backup's, and a restore overwrites nothing. {mend}")


def _add_missing(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        if not (folder / name).exists():
            write_private(folder / name, content, os.link)


def _public_key_in(file: Path) -> str:
    with suppress(ValueError):
        if len(key := bytes.fromhex(file.read_text(encoding="utf-8-sig"))) == 32:
            return key.hex()
    raise DatabaseProblem(f"{file} must hold a public key, as 'remit trail keys' prints it.")
