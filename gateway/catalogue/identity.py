"""The file's `identity:` section: each organization's provider, and what its word is good for."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from gateway.catalogue.values import Caseless, HeaderValue, OneOrMore, ToolName, shaped
from gateway.catalogue.yaml_file import FileSection
from gateway.core.model import MAX_DECLARED_TOOLS
from gateway.core.permissions import PERMISSION_PATTERN

_BY_ID = "id:"  # begins a key of `roles` that is a group's external id, and not its name


def is_protected(address: str) -> bool:
    """Whether nobody on the network could read or change what is fetched from there."""
    with suppress(ValueError):
        url = URL(address)
        if url.host and url.user is None and url.password is None and not url.fragment:
            return url.scheme == "https" or (
                url.scheme == "http" and (url.host == "localhost" or ip_address(url.host).is_loopback)
            )
    return False


def _issuer(text: str) -> str:
    """Kept as written, with any slash at its end, because tokens must name it letter for letter."""
    if not is_protected(text) or "?" in text or "${" in text:
        raise ValueError("expected a URL such as https://login.example.com, written out; http is for loopback only")
    return text


_Scope = Annotated[str, shaped(r"[!#-\[\]-~]+", "one scope, such as email; list several as [email, groups]")]
_RoleName = Annotated[str, shaped(r"[a-z0-9][a-z0-9_-]{0,63}", "a role's name in lower case, such as support")]
_Delegated = Annotated[str, Caseless, shaped(PERMISSION_PATTERN, "a permission such as crm:write, with no *")]


class _OidcSection(FileSection, frozen=True):
    issuer: Annotated[str, AfterValidator(_issuer)]
    client_id: HeaderValue
    client_secret: HeaderValue | None = None
    scopes: Annotated[list[_Scope], OneOrMore] = ["email", "profile"]
    groups_claim: Annotated[str, Field(min_length=1)] = "groups"
    subject_claim: Annotated[str, Field(min_length=1)] = "sub"
    access_token_subject_claim: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _names_a_client(self) -> Self:
        if not self.client_id.get_secret_value():
            raise ValueError("client_id is empty; give the one that the provider knows Remit by")
        return self


class _PersonalAgentSection(FileSection, frozen=True):
    tools: Annotated[list[ToolName], OneOrMore, Field(max_length=MAX_DECLARED_TOOLS)] = []
    delegation: Annotated[list[_Delegated], OneOrMore] = []
    writes: bool = False


class IdentitySection(FileSection, frozen=True):
    oidc: _OidcSection | None = None
    create_people: bool = False
    roles: dict[str, _RoleName] = {}
    personal_agent: _PersonalAgentSection = _PersonalAgentSection()

    @model_validator(mode="after")
    def _has_the_provider_it_needs(self) -> Self:
        if self.oidc is None and "personal_agent" in self.model_fields_set:
            raise ValueError("a personal agent needs a provider's token; add 'oidc:'")
        return self


@dataclass(frozen=True, slots=True)
class Oidc:
    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)  # none for a public client
    scopes: tuple[str, ...]
    groups_claim: str | None  # none where sign-ins leave roles to the directory
    subject_claim: str
    access_token_subject_claim: str


@dataclass(frozen=True, slots=True)
class PersonalAgent:
    tools: tuple[str, ...] = ()
    delegation: tuple[str, ...] = ()
    writes: bool = False


@dataclass(frozen=True, slots=True)
class Identity:
    """With its defaults, that of an organization which the file gives none."""

    oidc: Oidc | None = None
    create_people: bool = False
    roles: Mapping[str, str] = field(default_factory=dict)  # a role's name by a group's, in the file's order
    personal_agent: PersonalAgent = PersonalAgent()

    @property
    def group_names(self) -> list[str]:
        return [key for key in self.roles if not key.startswith(_BY_ID)]

    @property
    def group_ids(self) -> list[str]:
        return [key.removeprefix(_BY_ID) for key in self.roles if key.startswith(_BY_ID)]

    def role_for(self, names: Collection[str], ids: Collection[str] = ()) -> str | None:
        """The first that matches. None stands for the empty role."""
        for key, role in self.roles.items():
            if key.removeprefix(_BY_ID) in (ids if key.startswith(_BY_ID) else names):
                return role
        return None

    def groups_in(self, claims: Mapping[str, object]) -> list[str] | None:
        """None if tokens leave roles alone. A claim that is absent or odd is no group, so it can only narrow."""
        if not (self.roles and self.oidc and self.oidc.groups_claim):
            return None
        claimed = claims.get(self.oidc.groups_claim)
        return [group for group in (claimed if isinstance(claimed, list) else [claimed]) if isinstance(group, str)]


def read_identities(sections: Mapping[str, IdentitySection]) -> dict[str, Identity]:
    return {organization: _identity(section) for organization, section in sections.items()}


def _identity(section: IdentitySection) -> Identity:
    agent = section.personal_agent
    personal_agent = PersonalAgent(tuple(agent.tools), tuple(agent.delegation), agent.writes)
    return Identity(_oidc(section.oidc) if section.oidc else None, section.create_people, section.roles, personal_agent)


def _oidc(section: _OidcSection) -> Oidc:
    secret = section.client_secret.get_secret_value() if section.client_secret else None
    scopes = tuple(dict.fromkeys(["openid", *section.scopes]))
    groups_claim = None if section.groups_claim == "none" else section.groups_claim
    subject_claims = section.subject_claim, section.access_token_subject_claim or section.subject_claim
    return Oidc(section.issuer, section.client_id.get_secret_value(), secret, scopes, groups_claim, *subject_claims)
