"""One entry under `upstreams:`: an HTTP API, or an MCP server at a URL or behind a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from yarl import URL

from gateway.catalogue import groups, tools
from gateway.catalogue.access import Access, AccessReader
from gateway.catalogue.model import HttpUpstream, McpPeer, McpUpstream, Program, Server, Upstream
from gateway.catalogue.problems import Problem
from gateway.catalogue.schema import ToolSection, UpstreamSection
from gateway.catalogue.secret_files import read_secret
from gateway.catalogue.yaml_file import FileSection, YamlFile
from gateway.core.http.fields import FieldPolicy
from gateway.core.http.headers import HeaderPolicy
from gateway.core.http.links import Links
from gateway.core.http.request import REFUSED, Endpoint, HttpApi
from gateway.core.http.routes import Router
from gateway.core.mcp.calls import McpApi
from gateway.core.mcp.routes import McpRouter
from gateway.core.mcp.wire import CALL_TOOL
from gateway.core.reasons import Refusal

_KINDS = ("url", "mcp", "command")
# The keys that mean something only for some kinds of upstream.
_UPSTREAM_KEYS = {
    ("url",): "credential_header pass_headers drop_headers refuse encoded_slashes aliases rewrite_urls error_style",
    ("url", "mcp"): "headers basic oauth tls",
    ("mcp", "command"): "shared idle_timeout",
    ("command",): "env max_processes",
}
_TOOL_KEYS = {
    ("url",): "route query_arguments header_arguments body_argument body_format",
    ("mcp", "command"): "name prompt uri output_schema",
}


class UpstreamReader:
    """Adds what is wrong to `problems`, and goes on."""

    def __init__(self, file: YamlFile, name: str, section: UpstreamSection, problems: list[Problem]) -> None:
        self._file, self._name, self._section, self._problems = file, name, section, problems
        self._kinds = [kind for kind in _KINDS if getattr(section, kind)]
        self._fields = FieldPolicy(section.refuse_params, section.pass_params)
        self._access = AccessReader(file.path.parent, self.reporting)
        self._if_unowned = self._problem("there are several organizations; add 'organization:' to say whose")

    def upstream(self) -> Upstream:
        """Raises ValueError."""
        if len(self._kinds) != 1:
            raise ValueError("give one of url (an HTTP API), mcp (an MCP server's URL) or command (one to start)")
        self._report_misplaced(self._section, _UPSTREAM_KEYS)
        return self._http() if self._section.url else self._mcp()

    @contextmanager
    def reporting(self, *place: str | int) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self._problems.append(self._problem(str(error), *place))

    def _http(self) -> HttpUpstream:
        section, router = self._section, Router[Endpoint]()
        own_headers = [*section.headers, *filter(None, [section.credential_header])]
        headers = HeaderPolicy(section.pass_headers, [*section.drop_headers, *own_headers])
        for route in section.refuse:
            router.add(route, REFUSED)

        def add_routes(short_name: str, entry: ToolSection, endpoint: Endpoint) -> None:
            if not entry.route:
                self._problems.append(self._problem("is missing; add it", "tools", short_name, "route"))
            for position, route in enumerate(entry.route):
                with self.reporting("tools", short_name, "route", position):
                    router.add(route, endpoint)
            for position, name in enumerate(entry.header_arguments):
                with self.reporting("tools", short_name, "header_arguments", position):
                    _require_passed(name, headers)

        server = self._server(str(section.url).removesuffix("/"))
        return HttpUpstream(
            self._name,
            section.organization,
            self._endpoints(add_routes),
            self._groups(),
            section.timeout,
            self._if_unowned,
            HttpApi(router, headers, self._fields, section.encoded_slashes, section.max_body),
            server,
            Links(self._name, URL(server.url, encoded=True), section.aliases, in_json=section.rewrite_urls),
            {f"{self._name}_{short_name}": tools.layout_of(entry) for short_name, entry in section.tools.items()},
            section.credential_header,
            section.error_style == "object",
        )

    def _mcp(self) -> McpUpstream:
        section, router = self._section, McpRouter[Endpoint]()

        def add_routes(short_name: str, entry: ToolSection, endpoint: Endpoint) -> None:
            for route in tools.routes_of(short_name, entry):
                router.add(route, endpoint)

        place = self._server(str(section.mcp)) if section.mcp else self._program()
        return McpUpstream(
            self._name,
            section.organization,
            self._endpoints(add_routes),
            self._groups(),
            section.timeout,
            self._if_unowned,
            McpApi(router, self._fields, section.max_body),
            McpPeer(self._name, place, section.shared, section.idle_timeout, section.max_processes),
        )

    def _server(self, url: str) -> Server:
        section, given = self._section, self._section.model_fields_set
        if sum(("basic" in given, "oauth" in given, "authorization" in map(str.lower, section.headers))) > 1:
            raise ValueError("basic, oauth and an Authorization header each set that header; keep one")
        headers = self._access.secrets(section.headers, "headers")
        fixed = tuple((name, value.text(read_secret)) for name, value in headers if value.is_fixed)
        changing = tuple((name, value) for name, value in headers if not value.is_fixed)
        tls = self._access.tls(section.tls, url)
        basic = self._access.basic(section.basic) if "basic" in given else None
        oauth = self._access.oauth(section.oauth, tls) if "oauth" in given else None
        return Server(
            url, fixed, Access(self._name, changing, basic, oauth) if changing or basic or oauth else None, tls
        )

    def _program(self) -> Program:
        command = tuple(word.get_secret_value() for word in self._section.command)
        environment = self._access.secrets(self._section.env, "env")
        return Program(command, environment, self._file.path.parent.resolve())

    def _endpoints(self, add_routes: Callable[[str, ToolSection, Endpoint], None]) -> dict[str, Endpoint]:
        entries = self._section.tools.items()
        ambient_routes = tuple(
            route
            for name, entry in entries
            if entry.ambient
            for route in dict.fromkeys((*tools.routes_of(name, entry), f"{CALL_TOOL} {name}"))
        )
        endpoints = {}
        for short_name, entry in entries:
            self._report_misplaced(entry, _TOOL_KEYS, "tools", short_name)
            template = None
            with self.reporting("tools", short_name, "resource"):
                template = tools.template_of(entry)
            with self.reporting("tools", short_name):
                endpoint = tools.endpoint_of(self._name, short_name, entry, template, ambient_routes)
                endpoints[f"{self._name}_{short_name}"] = endpoint
                add_routes(short_name, entry, endpoint)
        return endpoints

    def _groups(self) -> dict[str, tuple[str, ...]]:
        found = {}
        for group, listed in self._section.groups.items():
            with self.reporting("groups", group):
                members = groups.members_of(self._name, group, listed, self._section.tools)
                found[groups.full_name(self._name, group)] = members
        return found

    def _report_misplaced(self, section: FileSection, keys: dict[tuple[str, ...], str], *place: str) -> None:
        for kinds, names in keys.items():
            if self._kinds[0] not in kinds:
                message = f"is only for an upstream with {' or '.join(kinds)}; remove it"
                misplaced = section.model_fields_set.intersection(names.split())
                self._problems += [self._problem(message, *place, key) for key in sorted(misplaced)]

    def _problem(self, message: str, *place: str | int) -> Problem:
        return self._file.problem(("upstreams", self._name, *place), message)


def _require_passed(name: str, policy: HeaderPolicy) -> None:
    """Or else every call with this argument would be refused, or would lose it in silence."""
    with suppress(Refusal):
        if policy.towards_upstream([(name, "")])[0]:
            return
    raise ValueError(f"the header {name} is not passed to this upstream; list it in pass_headers, or remove it here")
