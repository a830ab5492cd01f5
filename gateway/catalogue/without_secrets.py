"""A file's upstreams as far as verdicts depend on them. How they are reached is never read, so no secret is needed."""

from pathlib import Path
from typing import Any

from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue
from gateway.catalogue.schema import MainFile, UpstreamSection
from gateway.catalogue.yaml_file import YamlFile, read_yaml

_KEPT = "organization tools refuse refuse_params pass_params encoded_slashes pass_headers drop_headers"
_NOWHERE = {"url": "https://upstream.invalid", "mcp": "https://upstream.invalid", "command": ["none"]}
# By what is known, so that a misspelled key is still an error.
_SKIPPED_SETTINGS = MainFile.model_fields.keys() - {"upstreams", "include"}
_SKIPPED_OF_UPSTREAM = UpstreamSection.model_fields.keys() - {*_KEPT.split(), *_NOWHERE}


def load_without_secrets(path: Path, organization: str) -> Catalogue:
    """Raises InvalidFile."""
    return Catalogue(load(path, _read).upstreams, [organization])


def _read(path: Path) -> YamlFile:
    file = read_yaml(path)
    if isinstance(file.data, dict):
        file.data = {key: value for key, value in file.data.items() if key not in _SKIPPED_SETTINGS}
        if isinstance(upstreams := file.data.get("upstreams"), dict):
            file.data["upstreams"] = {name: _unconnected(entry) for name, entry in upstreams.items()}
    return file


def _unconnected(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {key: _NOWHERE.get(key, value) for key, value in entry.items() if key not in _SKIPPED_OF_UPSTREAM}
