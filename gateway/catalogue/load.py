"""Reads the file and those it includes, and reports every problem that it can find in one go."""

import glob
from collections.abc import Callable
from pathlib import Path

from gateway.catalogue.attestation import Attestation
from gateway.catalogue.certificates import read_certificates
from gateway.catalogue.destinations import read_destinations
from gateway.catalogue.expectations import Expectations
from gateway.catalogue.identity import read_identities
from gateway.catalogue.model import Config, Settings, Upstream
from gateway.catalogue.problems import InvalidFile, Problem
from gateway.catalogue.schema import IncludedFile, MainFile
from gateway.catalogue.upstreams import UpstreamReader
from gateway.catalogue.yaml_file import YamlFile, read_yaml
from gateway.core.schedule import Schedule, parse_schedule


def load(path: Path, read: Callable[[Path], YamlFile] = read_yaml) -> Config:
    """Raises InvalidFile."""
    if not path.exists():
        raise InvalidFile(Problem(path, 0, "no such file; run 'remit init', or name one with --config"))
    file = read(path)
    main = file.validate(MainFile)
    loader = _Loader()
    loader.add(file, main)
    for included_path in loader.included(file, main.include):
        try:
            included = read(included_path)
            loader.add(included, included.validate(IncludedFile))
        except InvalidFile as invalid:
            loader.problems += invalid.problems
    destinations = read_destinations(file, main.notify, loader.problems)
    certificates = read_certificates(file, main, loader.problems)
    if loader.problems:
        raise InvalidFile(*loader.problems)

    settings = Settings(
        listen=main.listen,
        public_url=main.public_url,
        with_tls=frozenset(certificates),
        state_dir=(path.parent / main.state_dir).resolve(),
        keys_dir=(path.parent / (main.keys_dir or main.state_dir / "keys")).resolve(),
        trusted_proxies=tuple(main.trusted_proxies),
        database_url=main.database_url.get_secret_value() if main.database_url else None,
    )
    for name in loader.attested:
        loader.upstreams[name] = loader.upstreams[name].attested(
            Attestation(settings.agents_url(), name, settings.keys_dir)
        )
    expectations = Expectations(main.signals, loader.schedules)
    return Config(settings, loader.upstreams, destinations, expectations, read_identities(main.identity), certificates)


class _Loader:
    def __init__(self) -> None:
        self.upstreams: dict[str, Upstream] = {}
        self.schedules: dict[str, Schedule] = {}
        self.attested: list[str] = []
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
            reader = UpstreamReader(file, name, section, self.problems)
            with reader.reporting():
                if first := self.upstreams.get(name):
                    raise ValueError(f"already given in {first.if_unowned.file}; keep one")
                self.upstreams[name] = reader.upstream()
            if section.identity_token:
                self.attested.append(name)
            for short_name, tool in section.tools.items():
                if tool.schedule:
                    self.schedules[f"{name}_{short_name}"] = parse_schedule(tool.schedule)
