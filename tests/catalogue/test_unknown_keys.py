"""An unknown key is told with the keys of its own section, however that section is typed."""

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("identity: {default: {oidc: {isuer: a}}}", "issuer"),
        ("notify: {default: [{webhok: a}]}", "webhook"),
        ("upstreams: {a: {oauth: {scop: a}}}", "scope"),
        ("upstreams: {a: {tools: {t: {rules: [{wen: a}]}}}}", "when"),
    ],
)
def test_the_nearest_key_is_suggested_in_optional_and_listed_sections(tmp_path, text, meant):
    (path := tmp_path / "remit.yaml").write_text(text)

    with pytest.raises(InvalidFile, match=f"unknown key; did you mean {meant}"):
        load(path)
