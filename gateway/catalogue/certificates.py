"""The certificates that the listeners present."""

from datetime import UTC, datetime

from cryptography import x509

from gateway.catalogue.problems import Problem
from gateway.catalogue.schema import CertificateSection, MainFile
from gateway.catalogue.secret_files import read_secret
from gateway.catalogue.tls import Tls
from gateway.catalogue.yaml_file import YamlFile


def read_certificates(file: YamlFile, main: MainFile, problems: list[Problem]) -> dict[str, Tls]:
    """By their listeners' names."""
    certificates = {}
    for name, section in main.tls:
        if section is None:
            continue
        try:
            certificates[name] = _read(file, section)
        except ValueError as error:
            problems.append(file.problem(("tls", name), str(error)))
        if (getattr(main.public_url, name) or "").startswith("http:"):
            problems.append(file.problem(("public_url", name), f"tls.{name} is set, so write https here"))
    return certificates


def _read(file: YamlFile, section: CertificateSection) -> Tls:
    folder = file.path.parent
    chain = read_secret(folder / section.certificate)
    tls = Tls(certificate=chain, key=read_secret(folder / section.key) if section.key else chain)
    tls.server_context()
    ends = x509.load_pem_x509_certificate(chain.encode()).not_valid_after_utc
    if ends < datetime.now(UTC):
        raise ValueError(f"the certificate expired on {ends:%Y-%m-%d at %H:%M} UTC; renew it")
    return tls
