"""`remit agent apply`."""

import shlex

import pytest

from gateway.cli.client import api
from tests.support.clients import PRESENCE

WIDE = """agents:
  triage:
    tools: [crm_list_contacts, crm_get_contact]
    delegation: [crm:read]
  nightly:
    kind: ci
    tools: crm_update_contact
    delegation: crm:write
"""
NARROW = WIDE.replace(", crm_get_contact", "")


@pytest.fixture
def apply(cli, tmp_path):
    def run(text, flags="--password-stdin", **options):
        (tmp_path / "agents.yaml").write_text(text)
        return cli(f"agent apply {shlex.quote(str(tmp_path / 'agents.yaml'))} {flags}", **options)

    return run


async def tools_of_each(person):
    return {agent["agent_key"]: agent["tools"] for agent in (await person.get("/agents")).ok()["items"]}


async def test_the_difference_comes_first_and_one_proof_covers_all(apply, remit):
    planned = (await apply(WIDE, "--dry-run")).stdout
    assert planned.startswith("+ triage, for admin@example.com\n    + tool crm_get_contact\n")
    assert planned.endswith("    + permission crm:write\nNothing was changed.\n")
    unproved = await apply(WIDE, stdin="not the password\n", status=4)
    assert planned.startswith(unproved.stdout)
    assert "+ nightly" in unproved.stdout
    assert await tools_of_each(remit.admin) == {}

    assert (await apply(WIDE)).stdout == f"{unproved.stdout}Applied.\n"  # standard input holds one password
    assert set(await tools_of_each(remit.admin)) == {"triage", "nightly"}
    assert (await apply(WIDE, "")).stdout == "The agents are as the file says.\n"


async def test_narrowing_needs_no_password(apply, remit):
    await apply(WIDE)
    assert "- tool crm_get_contact" in (await apply(NARROW, "", stdin="")).stdout
    assert (await tools_of_each(remit.admin))["triage"] == ["crm_list_contacts"]
    await apply(WIDE, "", stdin="", status=1)


async def test_one_refused_change_undoes_the_rest(apply, remit, monkeypatch):
    owner = await remit.admin.add_person("crm:*")
    monkeypatch.setenv("REMIT_TOKEN", owner.token)
    await apply(WIDE)
    (await remit.admin.put("/agents/nightly/tools", {"tools": []})).ok()
    before = await tools_of_each(owner)
    assert "nightly: " in (await apply(NARROW, status=4)).stderr  # an owner cannot undo an operator's narrowing
    assert await tools_of_each(owner) == before


async def test_a_change_made_while_the_password_is_typed_stops_it(apply, remit, monkeypatch):
    await apply(NARROW)

    def typed_slowly(password_stdin):
        api.signed_in().call("PUT", "/agents/nightly/tools", {"tools": []})
        return PRESENCE

    monkeypatch.setattr(api, "presence", typed_slowly)
    assert "Look again" in (await apply(WIDE, status=6)).stderr
    assert await tools_of_each(remit.admin) == {"triage": ["crm_list_contacts"], "nightly": []}


async def test_a_mistake_is_named_with_its_file_and_line(apply, remit):
    for right, wrong, line in [
        ("kind: ci", "kind: robot", 6),
        ("kind: ci", "knid: ci", 6),
        ("[crm:read]", "['crm:*']", 4),
        ("nightly", "triage", 5),
        ("nightly", "Night Shift", 5),
        ("    kind", "\tkind", 6),
        ("crm_update_contact", "crm_update_contacts", 7),
    ]:
        assert f"agents.yaml:{line}:" in (await apply(WIDE.replace(right, wrong), status=2)).stderr, wrong
    assert await tools_of_each(remit.admin) == {}
