"""Whom the gateway trusts as an upstream, and how it proves itself to one or to its own clients."""

import secrets
import ssl
import tempfile
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization


@dataclass(frozen=True, slots=True, repr=False)
class Tls:
    """The files' text as it was at the load, so that every worker has the same, and no half of a rotation."""

    ca: str | None = None
    certificate: str | None = None
    key: str | None = None

    def context(self) -> ssl.SSLContext:
        """Raises ValueError."""
        try:
            # Bundles have comments, not always in ASCII, which is all that `ssl` takes.
            context = ssl.create_default_context(cadata=self.ca and self.ca.encode("ascii", "replace").decode())
        except ssl.SSLError:
            raise ValueError("the file under ca holds no certificate in PEM") from None
        context.set_alpn_protocols(["http/1.1"])
        if self.certificate and self.key:
            _present(context, self.certificate, self.key)
        return context

    def server_context(self) -> ssl.SSLContext:
        """Raises ValueError."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.set_alpn_protocols(["http/1.1"])
        _present(context, self.certificate or "", self.key or "")
        return context


def _present(context: ssl.SSLContext, certificate: str, key: str) -> None:
    """`ssl` reads a key only from a file, so it is written under a password that is used once."""
    try:
        private_key = serialization.load_pem_private_key(key.encode(), None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        raise ValueError("found no private key in PEM without a password; name its file under key") from None
    password = secrets.token_hex(32).encode()
    locked = private_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(password)
    )
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(locked + _without_keys(certificate).encode())
            file.flush()
            context.load_cert_chain(file.name, password=password)
    except ssl.SSLError:
        raise ValueError("the certificate is not in PEM, is too weak, or does not belong to the key") from None
    except OSError as error:
        raise ValueError(f"a temporary file could not be written: {error.strerror}") from None


def _without_keys(pem: str) -> str:
    blocks = pem.split("-----BEGIN ")
    return "".join(f"-----BEGIN {block}\n" for block in blocks if block.startswith("CERTIFICATE-----"))
