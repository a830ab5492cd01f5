"""The `identity:` section."""

import pickle

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.model import Catalogue
from gateway.catalogue.problems import InvalidFile
from tests.support.secrets import logged
from tests.support.stack import CRM


def loaded(folder, entry):
    (folder / "remit.yaml").write_text(f"identity:\n  default: {entry}\n")
    config = load(folder / "remit.yaml")
    return Catalogue(config.upstreams, ["default"], config.identities)


def test_it_reaches_a_worker_whole_and_shows_no_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("OIDC_SECRET", "hidden-5d1e")
    oidc = "{issuer: 'https://login.example.com/', client_id: remit, client_secret: '${OIDC_SECRET}', scopes: email}"
    catalogue = pickle.loads(pickle.dumps(loaded(tmp_path, f"{{oidc: {oidc}, roles: {{B: admin, A: member}}}}")))
    identity = catalogue.identity("default")

    assert (identity.oidc.issuer, identity.oidc.scopes) == ("https://login.example.com/", ("openid", "email"))
    assert identity.oidc.client_secret == "hidden-5d1e" and "hidden" not in repr(identity)
    assert (identity.role_for(["A", "B"]), identity.role_for(["b"])) == ("admin", None)
    assert (identity.create_people, identity.personal_agent.writes) == (False, False)
    assert catalogue.identity("other").oidc is None


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("{oidc: {issuer: 'http://login.example.com', client_id: remit}}", "loopback only"),
        ("{oidc: {issuer: 'http://localhost.example.com', client_id: remit}}", "loopback only"),
        ("{oidc: {issuer: 'https://user:word@login.example.com', client_id: remit}}", "expected a URL"),
        ("{oidc: {issuer: 'https://login.example.com?tenant=1', client_id: remit}}", "expected a URL"),
        ("{oidc: {issuer: 'https://login.example.com'}}", "client_id"),
        ("{oidc: {issuer: 'https://login.example.com', client_id: remit, scopes: a b}}", "one scope"),
        ("{roles: {Staff: Not A Role}}", "a role's name"),
        ("{personal_agent: {writes: true}}", "add 'oidc:'"),
    ],
)
def test_a_mistake_is_named(tmp_path, entry, words):
    with pytest.raises(InvalidFile, match=words):
        loaded(tmp_path, entry)


async def test_a_name_that_is_no_organizations_is_logged(remit, caplog):
    await remit.reload(f"{CRM}identity:\n  default: {{create_people: true}}\n  defualt: {{create_people: true}}\n")

    problems = [warning["problem"] for warning in logged(caplog, "identity_organization_unknown")]
    assert problems == ["identity.defualt: there is no such organization; mend the name, or create it"]
