"""Small catalogues, and what loading them gives."""

from textwrap import indent

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile


def in_upstream(text="", name="crm"):
    """`text` begins on line 4."""
    return f"upstreams:\n  {name}:\n    url: https://crm.example.com/v1\n{indent(text, '    ')}\n"


def in_tool(text="", route="GET /contacts/{id}"):
    """`text` begins on line 7."""
    return in_upstream(f"tools:\n  get:\n    route: {route}\n{indent(text, '    ')}")


def loaded(folder, content):
    path = folder / "remit.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(path)


def endpoint(folder, content):
    return loaded(folder, content).upstreams["crm"].endpoints["crm_get"]


def problems(folder, content):
    with pytest.raises(InvalidFile) as invalid:
        loaded(folder, content)
    return invalid.value.problems
