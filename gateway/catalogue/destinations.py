"""The file's `notify:` section: where each organization's notifications go."""

import base64
import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator
from yarl import URL

from gateway.catalogue.apprise_urls import apprise_for
from gateway.catalogue.problems import Problem
from gateway.catalogue.values import ORGANIZATION_PATTERN, Caseless, HeaderValue, OneOrMore, shaped
from gateway.catalogue.yaml_file import FileSection, YamlFile

_SECRET_PREFIX = "whsec_"  # noqa: S105
_KEY_BYTES = range(24, 65)

# Not caseless, or two spellings of one name would be two keys, and one list would silently replace the other.
OrganizationKey = Annotated[str, shaped(ORGANIZATION_PATTERN, "an organization's name in lower case, such as default")]
_Secret = HeaderValue  # read alike: ${NAME} is expanded, and invisible characters are refused


class Kind(StrEnum):
    """A new one also needs something that adds it to the outbox, and its wording in `jobs/messages.py`."""

    APPROVAL = "approval"
    QUARANTINE = "quarantine"
    DEFINITION = "definition"
    SIGNAL = "signal"


def _apprise_url(url: SecretStr) -> SecretStr:
    apprise_for(url.get_secret_value())
    return url


def _webhook_url(text: SecretStr) -> SecretStr:
    with suppress(ValueError):
        url = URL(text.get_secret_value())
        if url.scheme in ("http", "https") and url.host:
            return text
    raise ValueError("expected a URL such as https://hooks.example.com/remit")


def _key_of(secret: SecretStr) -> bytes:
    encoded = secret.get_secret_value().removeprefix(_SECRET_PREFIX)
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def _signing_secret(secret: SecretStr) -> SecretStr:
    with suppress(ValueError):
        if secret.get_secret_value().startswith(_SECRET_PREFIX) and len(_key_of(secret)) in _KEY_BYTES:
            return secret
    raise ValueError("expected whsec_ and then 24 to 64 random bytes in base64, as from 'openssl rand -base64 32'")


class DestinationSection(FileSection, frozen=True):
    apprise: Annotated[_Secret, AfterValidator(_apprise_url)] | None = None
    webhook: Annotated[_Secret, AfterValidator(_webhook_url)] | None = None
    secret: Annotated[list[Annotated[_Secret, AfterValidator(_signing_secret)]], OneOrMore] = []
    on: Annotated[list[Annotated[Kind, Caseless]], OneOrMore, Field(min_length=1)] = list(Kind)

    @model_validator(mode="after")
    def _is_of_one_channel(self) -> Self:
        if (self.apprise is None) == (self.webhook is None):
            raise ValueError("give either apprise: or webhook:, and start each destination with a '-'")
        if self.webhook and not self.secret:
            raise ValueError("a webhook is signed; add 'secret:'")
        if self.apprise and self.secret:
            raise ValueError("only a webhook is signed; remove 'secret'")
        return self


@dataclass(frozen=True, slots=True)
class Destination:
    organization: str
    channel: Literal["apprise", "webhook"]
    kinds: frozenset[Kind]
    place: str  # its file and line, which name it to people: any part of the URL may be a secret
    fingerprint: str  # names it in the outbox, on every gateway and wherever it moves in the file
    url: str = field(repr=False)
    signing_keys: tuple[bytes, ...] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Destinations:
    by_organization: Mapping[str, tuple[Destination, ...]] = field(default_factory=dict)
    if_unknown: Mapping[str, Problem] = field(default_factory=dict)  # what to say should a name be no organization's

    def __iter__(self) -> Iterator[Destination]:
        return (destination for listed in self.by_organization.values() for destination in listed)

    def unknown_names(self, organizations: Collection[str]) -> dict[str, Problem]:
        return {name: problem for name, problem in self.if_unknown.items() if name not in organizations}


def read_destinations(
    file: YamlFile, sections: Mapping[str, list[DestinationSection]], problems: list[Problem]
) -> Destinations:
    """Adds what is wrong to `problems`."""
    by_organization, if_unknown = {}, {}
    for name, listed in sections.items():
        found: dict[str, Destination] = {}
        for position, section in enumerate(listed):
            repeated = file.problem(("notify", name, position), "this URL is already in the list; keep one")
            destination = _destination(name, section, f"{repeated.file}:{repeated.line}")
            if found.setdefault(destination.fingerprint, destination) is not destination:
                problems.append(repeated)
        by_organization[name] = tuple(found.values())
        if_unknown[name] = file.problem(("notify", name), "there is no such organization; mend the name, or create it")
    return Destinations(by_organization, if_unknown)


def _destination(organization: str, section: DestinationSection, place: str) -> Destination:
    (url,) = (given.get_secret_value() for given in (section.apprise, section.webhook) if given)
    return Destination(
        organization=organization,
        channel="apprise" if section.apprise else "webhook",
        kinds=frozenset(section.on),
        place=place,
        # A slow hash, because a URL may hold a password that a person chose.
        fingerprint=hashlib.scrypt(url.encode(), salt=organization.encode(), n=2**14, r=8, p=1, dklen=8).hex(),
        url=url,
        signing_keys=tuple(map(_key_of, section.secret)),
    )
