"""The shape of the file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ByteSize, Field, IPvAnyNetwork, model_validator

from gateway.catalogue.access import BasicSection, OAuthSection, TlsSection
from gateway.catalogue.destinations import DestinationSection, OrganizationKey
from gateway.catalogue.expectations import ScheduleText, Thresholds
from gateway.catalogue.identity import IdentitySection
from gateway.catalogue.rules import MAX_RULES, Binding, BoundField, LimitText, RuleSection, as_rules, require_readable
from gateway.catalogue.values import (
    Address,
    Caseless,
    DatabaseUrl,
    Directory,
    FieldName,
    FilePath,
    FilePattern,
    HeaderName,
    ListenAddress,
    McpName,
    ObjectSchema,
    OneOrMore,
    Organization,
    PassedHeader,
    Permission,
    PublicUrl,
    RouteText,
    Seconds,
    SecretLine,
    SecretLines,
    SecretText,
    ToolName,
    UpstreamName,
    UpstreamUrl,
    UriTemplate,
    VariableName,
)
from gateway.catalogue.yaml_file import FileSection
from gateway.core.model import Effect

MAX_HOLD_SECONDS = 3600


class ToolSection(FileSection, frozen=True):
    route: Annotated[list[RouteText], OneOrMore] = []
    name: McpName | None = None
    prompt: McpName | None = None
    uri: Annotated[list[UriTemplate], OneOrMore] = []
    description: str = ""
    input_schema: ObjectSchema | None = None
    output_schema: dict[str, Any] | None = None
    query_arguments: Annotated[list[str], OneOrMore] = []
    header_arguments: Annotated[list[HeaderName], OneOrMore] = []
    body_argument: str | None = None
    body_format: Annotated[Literal["json", "form"], Caseless] | None = None
    effect: Annotated[Effect, Caseless] | None = None
    permission: Permission | None = None
    ambient: bool = False
    resource: str | None = None
    record: Annotated[list[FieldName], OneOrMore] = []
    redact: Annotated[list[FieldName], OneOrMore] = []
    hold: Annotated[Seconds, Field(le=MAX_HOLD_SECONDS)] = 0
    approval_wait: Annotated[Seconds, Field(ge=1, le=86400)] = 3600
    approvers: Annotated[int, Field(ge=1, le=2)] = 1
    self_approval: bool = True
    schedule: ScheduleText | None = None
    rules: Annotated[list[RuleSection], Field(max_length=MAX_RULES)] = []
    bind: dict[BoundField, Binding] = {}
    limit: Annotated[list[LimitText], OneOrMore] = []

    @model_validator(mode="after")
    def _rules_can_read(self) -> Self:
        require_readable(as_rules(self.rules, self.bind), self.body_argument, self.header_arguments)
        return self


class UpstreamSection(FileSection, frozen=True):
    url: UpstreamUrl | None = None
    mcp: UpstreamUrl | None = None
    command: list[SecretText] = []
    env: dict[VariableName, SecretLines] = {}
    shared: bool = False
    idle_timeout: Annotated[Seconds, Field(ge=1)] = 600
    max_processes: Annotated[int, Field(ge=1)] = 64
    organization: Organization | None = None
    headers: dict[HeaderName, SecretLine] = {}
    basic: BasicSection = BasicSection()
    oauth: OAuthSection = Field(default_factory=OAuthSection.model_construct)  # read only if it is given
    tls: TlsSection = TlsSection()
    identity_token: bool = False
    aliases: Annotated[list[UpstreamUrl], OneOrMore] = []
    rewrite_urls: bool = False
    error_style: Annotated[Literal["text", "object"], Caseless] = "text"
    credential_header: HeaderName | None = None
    pass_headers: Annotated[list[PassedHeader], OneOrMore] = []
    drop_headers: Annotated[list[HeaderName], OneOrMore] = []
    refuse: Annotated[list[RouteText], OneOrMore] = []
    refuse_params: Annotated[list[str], OneOrMore] = []
    pass_params: Annotated[list[str], OneOrMore] = []
    encoded_slashes: bool = False
    max_body: Annotated[ByteSize, Field(gt=0, le=2**29)] = ByteSize(32 * 2**20)
    timeout: Annotated[Seconds, Field(gt=0)] = 120
    tools: dict[ToolName, ToolSection] = {}
    groups: dict[ToolName, Annotated[list[ToolName], OneOrMore]] = {}


class Listen(FileSection, frozen=True):
    agents: ListenAddress = Address("127.0.0.1", 8080)
    admin: ListenAddress = Address("127.0.0.1", 8081)
    metrics: ListenAddress = Address("127.0.0.1", 9464)


class PublicUrls(FileSection, frozen=True):
    agents: PublicUrl | None = None
    admin: PublicUrl | None = None


class CertificateSection(FileSection, frozen=True):
    certificate: FilePath
    key: FilePath | None = None


class ListenersTls(FileSection, frozen=True):
    agents: CertificateSection | None = None
    admin: CertificateSection | None = None


class IncludedFile(FileSection, frozen=True):
    upstreams: dict[UpstreamName, UpstreamSection] = {}


class MainFile(IncludedFile, frozen=True):
    listen: Listen = Listen()
    public_url: PublicUrls = PublicUrls()
    tls: ListenersTls = ListenersTls()
    database_url: DatabaseUrl | None = None
    state_dir: Directory = Path(".remit")
    keys_dir: Directory | None = None
    trusted_proxies: Annotated[list[IPvAnyNetwork], OneOrMore] = []
    include: Annotated[list[FilePattern], OneOrMore] = []
    notify: dict[OrganizationKey, list[DestinationSection]] = {}
    identity: dict[OrganizationKey, IdentitySection] = {}
    signals: Thresholds = Thresholds()
