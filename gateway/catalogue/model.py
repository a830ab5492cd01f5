"""A loaded file: the settings that need a restart, and the catalogue that a reload replaces."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

import msgspec

from gateway.catalogue.access import Access
from gateway.catalogue.attestation import Attestation
from gateway.catalogue.destinations import Destinations
from gateway.catalogue.expectations import Expectations
from gateway.catalogue.identity import Identity
from gateway.catalogue.problems import InvalidFile, Problem
from gateway.catalogue.schema import Listen, PublicUrls
from gateway.catalogue.secret_files import Secret
from gateway.catalogue.tls import Tls
from gateway.core.http.links import Links
from gateway.core.http.request import Endpoint, HttpApi
from gateway.core.mcp.calls import McpApi
from gateway.core.mcp.http_tools import Layout
from gateway.core.model import Tool, upstream_of

DEFAULT_ORGANIZATION = "default"
_NO_IDENTITY = Identity()


@dataclass(frozen=True, slots=True)
class Settings:
    listen: Listen
    public_url: PublicUrls
    with_tls: frozenset[str]  # listeners, by name
    state_dir: Path
    keys_dir: Path
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...]
    database_url: str | None = field(repr=False)

    def agents_url(self, bound_port: int | None = None) -> str:
        return self.public_url.agents or self._local_url("agents", bound_port or self.listen.agents.port)

    def admin_url(self, bound_port: int | None = None) -> str:
        return self.public_url.admin or self._local_url("admin", bound_port or self.listen.admin.port)

    def _local_url(self, listener: str, port: int) -> str:
        return f"{'https' if listener in self.with_tls else 'http'}://localhost:{port}"


@dataclass(frozen=True, slots=True, repr=False)
class Server:
    url: str
    secret_headers: tuple[tuple[str, str], ...] = ()  # those that never change
    access: Access | None = None
    tls: Tls | None = None
    attestation: Attestation | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Program:
    command: tuple[str, ...]
    environment: tuple[tuple[str, str | Secret], ...] = ()
    folder: Path = Path()
    attestation: Attestation | None = None


@dataclass(frozen=True, slots=True)
class McpPeer:
    """How an MCP upstream is reached. Its sessions outlast a reload that changes none of this."""

    name: str
    place: Server | Program
    shared: bool = False
    idle_timeout: float = 600
    max_processes: int = 64


@dataclass(frozen=True, slots=True, eq=False)
class _Upstream:
    name: str
    organization: str | None
    endpoints: Mapping[str, Endpoint]  # by the tool's full name
    groups: Mapping[str, tuple[str, ...]]  # full names, of each group and of its tools
    timeout: float
    if_unowned: Problem  # what to say should it need an organization and name none


@dataclass(frozen=True, slots=True, eq=False)
class HttpUpstream(_Upstream):
    api: HttpApi
    server: Server  # its URL has no slash at its end
    links: Links
    layouts: Mapping[str, Layout]  # by the tool's full name
    credential_header: str | None
    error_is_object: bool

    @property
    def attestation(self) -> Attestation | None:
        return self.server.attestation

    def attested(self, attestation: Attestation) -> HttpUpstream:
        return replace(self, server=replace(self.server, attestation=attestation))


@dataclass(frozen=True, slots=True, eq=False)
class McpUpstream(_Upstream):
    api: McpApi
    peer: McpPeer

    @property
    def attestation(self) -> Attestation | None:
        return self.peer.place.attestation

    def attested(self, attestation: Attestation) -> McpUpstream:
        return replace(self, peer=replace(self.peer, place=replace(self.peer.place, attestation=attestation)))


Upstream = HttpUpstream | McpUpstream


@dataclass(frozen=True, slots=True)
class Config:
    settings: Settings
    upstreams: Mapping[str, Upstream]
    destinations: Destinations
    expectations: Expectations
    identities: Mapping[str, Identity]  # by organization
    certificates: Mapping[str, Tls]  # by listener


class Catalogue:
    """The upstreams, each given to one organization. To the others it does not exist."""

    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        organizations: Sequence[str],
        identities: Mapping[str, Identity] | None = None,
        certificates: Mapping[str, Tls] | None = None,
    ) -> None:
        """Raises InvalidFile if there are several organizations and an upstream names none."""
        unowned = [upstream.if_unowned for upstream in upstreams.values() if upstream.organization is None]
        if unowned and len(organizations) > 1:
            raise InvalidFile(*unowned)
        # Settled now, so that an organization created later inherits nothing.
        sole = organizations[0] if organizations else DEFAULT_ORGANIZATION
        self.upstreams = upstreams
        self.identities = identities or {}
        self.certificates = certificates or {}  # here, so that a reload takes them to every worker
        self._owners = {name: upstream.organization or sole for name, upstream in upstreams.items()}
        self._tools: dict[str, dict[str, Tool]] = {}
        for name, upstream in upstreams.items():
            tools = self._tools.setdefault(self._owners[name], {})
            tools.update((full, endpoint.tool) for full, endpoint in upstream.endpoints.items() if endpoint.tool)
        self._places = {name: place for tools in self._tools.values() for place, name in enumerate(tools)}
        self._ambient = {name for tools in self._tools.values() for name, tool in tools.items() if tool.ambient}

    def upstream(self, organization: str, name: str) -> Upstream | None:
        return self.upstreams[name] if self._owners.get(name) == organization else None

    def identity(self, organization: str) -> Identity:
        return self.identities.get(organization, _NO_IDENTITY)

    def upstreams_of(self, organization: str) -> list[Upstream]:
        return [self.upstreams[name] for name, owner in self._owners.items() if owner == organization]

    def tools(self, organization: str) -> Mapping[str, Tool]:
        return self._tools.get(organization, {})

    def within_reach(self, organization: str, declared: set[str]) -> list[Tool]:
        """The declared tools and the ambient ones, in the file's order."""
        tools = self.tools(organization)
        return [tools[name] for name in sorted(tools.keys() & (declared | self._ambient), key=self._places.__getitem__)]

    def groups(self, organization: str) -> Mapping[str, tuple[str, ...]]:
        return {name: tools for upstream in self.upstreams_of(organization) for name, tools in upstream.groups.items()}

    def version(self, organization: str) -> str:
        return hashlib.sha256(msgspec.json.encode(list(self.tools(organization).values()))).hexdigest()

    def endpoint(self, tool_name: str) -> Endpoint | None:
        upstream = self.upstreams.get(upstream_of(tool_name))
        return upstream.endpoints.get(tool_name) if upstream else None

    def description(self, tool: Tool) -> str:
        endpoint = self.endpoint(tool.name)
        return endpoint.description if endpoint else ""


@dataclass(slots=True)
class LiveCatalogue:
    """Shared by all parts of a running gateway, so that a reload reaches them at once."""

    current: Catalogue
