"""The keys of identity tokens. They are not the seal's: what signs on request must not be able to sign the trail."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from joserfc.jwk import ECKey

from gateway.store.database import DatabaseProblem
from gateway.store.private_files import explained, write_private

ALGORITHM = "ES256"


def signer(folder: Path) -> ECKey:
    """Made at first need, and read afresh, so that a rotation needs no restart. Raises DatabaseProblem."""
    path = folder / "identity.key"
    with explained(folder, "keys_dir"):
        if not path.exists():
            with suppress(FileExistsError):  # another process was first
                write_private(path, ECKey.generate_key("P-256").as_pem(private=True), os.link)
        return _key_in(path, path.read_bytes())


def published(folder: Path) -> list[dict[str, object]]:
    """The public half of the key that signs, and of those before and after it. Raises DatabaseProblem."""
    keys = [signer(folder)]
    with explained(folder, "keys_dir"):
        keys += [_key_in(path, path.read_bytes()) for path in sorted(folder.glob("identity-*.key"))]
    by_id = {key.thumbprint(): key for key in keys}
    return [{**key.as_dict(private=False), "kid": kid, "use": "sig", "alg": ALGORITHM} for kid, key in by_id.items()]


@lru_cache(maxsize=16)
def _key_in(path: Path, pem: bytes) -> ECKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = serialization.load_pem_private_key(pem, None)
        if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
            return ECKey.import_key(pem)
    raise DatabaseProblem(f"{path} must hold a P-256 key in PEM, with no passphrase.")
