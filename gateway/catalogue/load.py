"""Reads the file and those it includes, and reports every problem that it can find in one go."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gateway.catalogue.destinations import read_destinations
from gateway.catalogue.model import Config, Settings, Upstream
from gateway.catalogue.problems import InvalidFile, Problem
from gateway.catalogue.schema import IncludedFile, MainFile, ToolSection, UpstreamSection
from gateway.catalogue.yaml_file import Place, YamlFile, read_yaml
from gateway.core.http.fields import FieldPolicy
from gateway.core.http.headers import HeaderPolicy
from gateway.core.http.links import Links
from gateway.core.http.request import REFUSED, Endpoint, HttpApi
from gateway.core.http.resource import ResourceTemplate
from gateway.core.http.routes import SAFE_METHODS, Router
from gateway.core.model import Effect, Tool
from gateway.core.redaction import Redaction
from gateway.core.text import fold

MAX_TOOL_NAME = 64


def load(path: Path) -> Config:
    """Raises InvalidFile."""
    if not path.exists():
        raise InvalidFile(Problem(path, 0, "no such file; run 'remit init', or name one with --config"))
    file = read_yaml(path)
    main = file.validate(MainFile)
    loader = _Loader()
    loader.add(file, main)
    for included_path in loader.included(file, main.include):
        try:
            included = read_yaml(included_path)
            loader.add(included, included.validate(IncludedFile))
        except InvalidFile as invalid:
            loader.problems += invalid.problems
    destinations = read_destinations(file, main.notify, loader.problems)
    if loader.problems:
        raise InvalidFile(*loader.problems)

    settings = Settings(
        listen=main.listen,
        public_url=main.public_url,
        state_dir=(path.parent / main.state_dir).resolve(),
        trusted_proxies=tuple(main.trusted_proxies),
        database_url=main.database_url.get_secret_value() if main.database_url else None,
    )
    return Config(settings, loader.upstreams, destinations)


class _Loader:
    def __init__(self) -> None:
        self.upstreams: dict[str, Upstream] = {}
        self.problems: list[Problem] = []

    def included(self, file: YamlFile, patterns: list[str]) -> list[Path]:
        found: set[Path] = set()
        for position, pattern in enumerate(patterns):
            names = glob.glob(pattern, root_dir=file.path.parent, recursive=True)  # noqa: PTH207
            if not names and glob.escape(pattern) == pattern:
                self.problems.append(file.problem(("include", position), f"there is no file {pattern}"))
            found.update(file.path.parent / name for name in names)
        return sorted(path for path in found if path.resolve() != file.path.resolve())

    def add(self, file: YamlFile, content: IncludedFile) -> None:
        for name, section in content.upstreams.items():
            with self._reporting(file, ("upstreams", name)):
                if first := self.upstreams.get(name):
                    raise ValueError(f"already given in {first.if_unowned.file}; keep one")
                self.upstreams[name] = self._upstream(file, name, section)

    def _upstream(self, file: YamlFile, name: str, section: UpstreamSection) -> Upstream:
        place: Place = ("upstreams", name)
        router = Router[Endpoint]()
        for route in section.refuse:
            router.add(route, REFUSED)
        endpoints = {}
        ambient_routes = tuple(str(route) for entry in section.tools.values() if entry.ambient for route in entry.route)
        for short_name, entry in section.tools.items():
            here = (*place, "tools", short_name)
            template = None
            with self._reporting(file, (*here, "resource")):
                template = _template(entry)
            with self._reporting(file, here):
                tool = _tool(name, short_name, entry, ambient_routes)
                fields = tuple(dict.fromkeys((*(template.fields if template else ()), *entry.record)))
                redaction = _redaction(entry, template)
                endpoints[tool.name] = Endpoint(tool, entry.description, entry.hold, template, fields, redaction)
                for position, route in enumerate(entry.route):
                    with self._reporting(file, (*here, "route", position)):
                        router.add(route, endpoints[tool.name])

        own_headers = [*section.headers, *filter(None, [section.credential_header])]
        api = HttpApi(
            router,
            HeaderPolicy(section.pass_headers, [*section.drop_headers, *own_headers]),
            FieldPolicy(section.refuse_params, section.pass_params),
            section.encoded_slashes,
            section.max_body,
        )
        return Upstream(
            name=name,
            organization=section.organization,
            api=api,
            links=Links(name, section.url),
            endpoints=endpoints,
            credential_header=section.credential_header,
            timeout=section.timeout,
            if_unowned=file.problem(place, "there are several organizations; add 'organization:' to say whose"),
            base_url=str(section.url).removesuffix("/"),
            secret_headers=tuple((key, value.get_secret_value()) for key, value in section.headers.items()),
        )

    @contextmanager
    def _reporting(self, file: YamlFile, place: Place) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            self.problems.append(file.problem(place, str(error)))


def _tool(upstream: str, short_name: str, entry: ToolSection, ambient_routes: tuple[str, ...]) -> Tool:
    name = f"{upstream}_{short_name}"
    if len(name) > MAX_TOOL_NAME:
        raise ValueError(f"its full name, {name}, is over {MAX_TOOL_NAME} characters; shorten it")
    only_reads = all(route.method in SAFE_METHODS for route in entry.route)
    effect = entry.effect or (Effect.READ if only_reads else Effect.IRREVERSIBLE)
    if entry.ambient and effect is not Effect.READ:
        raise ValueError("only a tool that reads can be ambient; remove 'ambient'")
    if (entry.approvers > 1 or not entry.self_approval) and effect is not Effect.IRREVERSIBLE:
        raise ValueError("nobody approves this tool's calls; add 'effect: irreversible'")
    permission = entry.permission or f"{upstream}:{'read' if effect is Effect.READ else 'write'}"
    return Tool(
        name=name,
        effect=effect,
        permission=None if permission == "none" else permission,
        routes=tuple(map(str, entry.route)),
        ambient=entry.ambient,
        ambient_routes=ambient_routes,
        approval_wait=round(entry.approval_wait),
        approvers=entry.approvers,
        self_approval=entry.self_approval,
        resource=entry.resource,
    )


def _redaction(entry: ToolSection, template: ResourceTemplate | None) -> Redaction:
    redaction = Redaction(frozenset(fold(path[-1]) for path in entry.redact))
    in_resource = [".".join(path) for path in template.fields] if template else []
    for name in (*in_resource, *(name for route in entry.route for name in route.names)):
        if redaction.covers(name):
            raise ValueError(f"{name} is in the path or the resource, which everyone sees; take it out of 'redact'")
    return redaction


def _template(entry: ToolSection) -> ResourceTemplate | None:
    if entry.resource is None:
        return None
    in_every_route = set.intersection(*(set(route.names) for route in entry.route))
    return ResourceTemplate.parse(entry.resource, in_every_route)
