"""Certificates from a private CA."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


def issue(folder, name, by=None, file=None, days=1):
    """Writes NAME.crt, NAME.key, and both in NAME.pem. With no `by` it is an authority."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer, signer = by or (subject, key)
    usage = x509.KeyUsage(True, False, False, False, False, by is None, False, False, False)
    certificate = (
        x509.CertificateBuilder(
            issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(2), now + timedelta(days)
        )
        .add_extension(x509.BasicConstraints(by is None, None), True)
        .add_extension(usage, True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        .sign(signer, hashes.SHA256())
        .public_bytes(PEM)
    )
    private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    for suffix, content in {"crt": certificate, "key": private, "pem": private + certificate}.items():
        (folder / f"{file or name}.{suffix}").write_bytes(content)
    return subject, key
