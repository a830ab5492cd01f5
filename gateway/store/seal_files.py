"""What sealing keeps outside the database: the signing keys, and this node's copy of each newest seal."""

import os
from collections.abc import Callable
from contextlib import suppress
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
from gateway.store.private_files import explained, locked, make_private, write_private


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

    def _path(self, organization: UUID) -> Path:
        return self.folder / f"{organization}.json"


def file_name_for(organization: str) -> str:
    """The name comes from the database, which must not get to choose a path."""
    return quote(organization, safe="")


def _public_key_in(file: Path) -> str:
    with suppress(ValueError):
        if len(key := bytes.fromhex(file.read_text(encoding="utf-8-sig"))) == 32:
            return key.hex()
    raise DatabaseProblem(f"{file} must hold a public key, as 'remit trail keys' prints it.")
