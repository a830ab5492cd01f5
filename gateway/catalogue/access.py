"""How the gateway gets into an upstream: `headers`, `basic`, `oauth` and `tls`, as written and as loaded."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from gateway.catalogue.secret_files import Secret, read_secret
from gateway.catalogue.tls import Tls
from gateway.catalogue.values import Caseless, FilePath, OneOrMore, SecretLine, UpstreamUrl
from gateway.catalogue.yaml_file import FileSection

_OWN_PARAMS = ("grant_type", "client_id", "client_secret", "scope")


def _further_param(name: str) -> str:
    if name in _OWN_PARAMS:
        raise ValueError("Remit sends this field itself; remove it from params")
    return name


class BasicSection(FileSection, frozen=True):
    user: SecretLine = Secret()
    password: SecretLine = Secret()


class TlsSection(FileSection, frozen=True):
    ca: FilePath | None = None
    certificate: FilePath | None = None
    key: FilePath | None = None


class OAuthSection(FileSection, frozen=True):
    token_url: UpstreamUrl
    client_id: SecretLine
    client_secret: SecretLine
    scope: Annotated[list[str], OneOrMore] = []
    params: dict[Annotated[str, AfterValidator(_further_param)], SecretLine] = {}
    secret_in: Annotated[Literal["header", "body"], Caseless] = "header"  # noqa: S105
    tls: TlsSection = TlsSection()


@dataclass(frozen=True, slots=True, repr=False)
class OAuth:
    token_url: str
    client_id: Secret
    client_secret: Secret
    params: tuple[tuple[str, Secret], ...]
    secret_in_body: bool
    tls: Tls | None


@dataclass(frozen=True, slots=True, repr=False)
class Access:
    """Those of an upstream's secrets that must be worked out for a call."""

    upstream: str
    headers: tuple[tuple[str, Secret], ...] = ()
    basic: tuple[Secret, Secret] | None = None
    oauth: OAuth | None = None


class AccessReader:
    """Reads each file once, so that a missing one fails the load and not a call."""

    def __init__(self, folder: Path, reporting: Callable[..., AbstractContextManager[None]]) -> None:
        self._folder, self._reporting = folder, reporting

    def secrets(self, written: Mapping[str, Secret], *place: str) -> tuple[tuple[str, Secret], ...]:
        return tuple((name, self._secret(secret, *place, name)) for name, secret in written.items())

    def basic(self, section: BasicSection) -> tuple[Secret, Secret]:
        with self._reporting("basic"):
            if not section.model_fields_set:
                raise ValueError("give user, password or both")
            if any(":" in part for part in section.user.parts if isinstance(part, str)):
                raise ValueError("a user's name cannot hold a colon; put what follows it under password")
        return self._secret(section.user, "basic", "user"), self._secret(section.password, "basic", "password")

    def oauth(self, section: OAuthSection, upstreams_tls: Tls | None) -> OAuth:
        scope = {"scope": Secret((" ".join(section.scope),))} if section.scope else {}
        has_own_tls = "tls" in section.model_fields_set
        return OAuth(
            str(section.token_url),
            self._secret(section.client_id, "oauth", "client_id"),
            self._secret(section.client_secret, "oauth", "client_secret"),
            self.secrets(scope | section.params, "oauth", "params"),
            section.secret_in == "body",  # noqa: S105
            self.tls(section.tls, str(section.token_url), "oauth") if has_own_tls else upstreams_tls,
        )

    def tls(self, section: TlsSection, url: str, *place: str) -> Tls | None:
        if section.model_fields_set:
            with self._reporting(*place, "tls"):
                if not url.startswith("https:"):
                    raise ValueError("the URL is not https, so this would protect nothing; mend the URL")
                if section.key and not section.certificate:
                    raise ValueError("a key needs its certificate; add it")
                files = (section.ca, section.certificate, section.key or section.certificate)
                tls = Tls(*(read_secret(self._folder / path) if path else None for path in files))
                tls.context()
                return tls
        return None

    def _secret(self, written: Secret, *place: str) -> Secret:
        secret = written.under(self._folder)
        with self._reporting(*place):
            secret.text(read_secret)
        return secret
