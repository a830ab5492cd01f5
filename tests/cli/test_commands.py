"""Every client command, its help, and its exit status."""

import json
import re
import shlex

import pytest
import typer

from gateway.cli import app
from tests.support.clients import PASSWORD
from tests.support.definitions import definition, offer
from tests.support.signals import plant_signal
from tests.support.stack import ADMIN_EMAIL

PRINT_YAML = {"import mcp", "import openapi"}
LONG_RUNNING = {"serve", "demo", "run"}


def commands(group, path=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{path}{name} ") if hasattr(command, "commands") else [(path + name, command)]


COMMANDS = dict(commands(typer.main.get_command(app)))

# A line, what a person then reads, and what a script finds, unless that is the same.
TOUR = [
    ("whoami", ADMIN_EMAIL, {"role": "admin"}),
    ("tools", "GET /contacts", {"name": "crm_refund"}),
    ("role create ops crm:read", "ops: crm:read", {"name": "ops"}),
    ("role set ops crm:write,crm:read", "crm:write", {"permissions": ["crm:read", "crm:write"]}),
    ("role list", "ops\tcrm:read, crm:write", {"name": "ops"}),
    ("user add new@example.com", "Send new@example.com this link", {"role": "member"}),
    ("user invite new@example.com", "http://", {"email": "new@example.com"}),
    ("user edit new@example.com --role ops", "has the role ops", {"role": "ops"}),
    ("user list", "new@example.com\tops", {"has_password": False}),
    ("directory-token create", "trm_dir_", {}),
    ("directory-token revoke {directory_token}", "Revoked", {}),
    ("directory-token list", "\trevoked\t", {"state": "revoked"}),
    ("approval list", "crm_delete_contact\t/contacts/1", {"resource": "/contacts/2"}),
    ("approval show {first}", "DELETE /", {"status": "pending"}),
    ("approval approve {first}", "on /contacts/1 once", {"status": "approved"}),
    ("approval deny {second} --note No", "Denied", {"status": "denied", "note": "No"}),
    ("approval issue old --tool crm_refund --resource ch_1", "crm_refund on ch_1", {"resource": "ch_1"}),
    ("definition list", "crm_get_contact\tyes", {"changed": True}),
    ("definition show crm_get_contact", '+ "Changed."', {"changed": True}),
    ("definition accept crm_get_contact --sha256 {offered}", "Accepted", {"changed": False}),
    ("agent connect old", "VS Code: add this to .vscode/mcp.json", {"client": "cursor"}),
    ("agent signals old", "volume_spike\tactive", {"kind": "volume_spike"}),
    ("agent review old {signal}", "Reviewed: Reached 120 calls", {"active": False}),
    ("agent schedule old 'mon 8:00-9:00 utc'", "Mon 08:00-09:00 UTC", {"schedule": "Mon 08:00-09:00 UTC"}),
    ("agent session list old", "live\ttesting", {"purpose": "testing"}),
    ("agent session end old {session}", "Ended", {"purpose": "testing"}),
    ("agent credential mint old --purpose More --kind api", "trm_api_", {"kind": "api", "writes_enabled": False}),
    ("agent credential rotate old {prefix} --overlap 1m", "twa_", {"writes_enabled": True}),
    ("agent credential revoke old {prefix}", "Revoked", {"kind": "workload"}),
    ("agent credential list old", "\trevoked\t", {"state": "revoked"}),
    ("agent launcher-key create old --writes", "export REMIT_LAUNCHER_KEY=", {"writes_enabled": True}),
    ("agent launcher-key revoke old {launcher_key}", "Revoked", {"writes_enabled": False}),
    ("agent launcher-key list old", "\trevoked\t", {"state": "revoked"}),
    ("token --agent old", "twa_", {"writes_enabled": False}),
    ("agent create bot --tool 'crm_get*'", "Base URL", {"tools": ["crm_get_contact"], "delegation": ["crm:read"]}),
    ("agent edit bot --name Helper", "Edited bot", {"display_name": "Helper"}),
    ("agent grant bot --tool crm_refund", "--delegate billing:refund", {"tools": ["crm_get_contact", "crm_refund"]}),
    ("agent withdraw bot --delegate crm:read", "Delegation  -", {"delegation": []}),
    ("agent disable bot crm_refund", "off for bot: crm_refund", {"disabled_tools": ["crm_refund"]}),
    ("agent enable bot crm_refund", "is on", {"disabled_tools": []}),
    ("agent apply {file}", "+ tool crm_export", {"applied": True}),
    ("agent suspend bot", "bot is suspended", {"status": "suspended"}),
    ("agent quarantine bot --note Odd", "bot is quarantined", {"quarantined": True}),
    ("agent resume bot", "bot is quarantined", {"status": "active", "quarantined": True}),
    ("agent lift bot", "bot is active", {"quarantined": False}),
    ("agent reassign bot new@example.com", "works for new@example.com", {"delegation": []}),
    ("agent list --all", "bot\tactive\tnew@example.com", {"agent_key": "bot"}),
    ("agent revoke old", "old is revoked", {"state": "revoked"}),
    ("user offboard new@example.com", "is offboarded", {"email": "new@example.com"}),
    ("agent show bot", "State\trevoked", {"state": "revoked"}),
    ("trail explain {decision}", "a human must approve", {"verdict": "step_up"}),
    ("trail export", '"type":"seal"', None),
    ("trail verify", "Intact.", {"intact": True}),
    ("api-token revoke {token}", "Revoked", {}),
    ("api-token list", "\trevoked\t", {"state": "revoked"}),
    ("logout", "Signed out", {}),
    ("password", "Changed", {}),
    (f"login --email {ADMIN_EMAIL}", "Signed in", {}),
]


def command_of(line):
    return next(name for name in COMMANDS if f"{line} ".startswith(f"{name} "))


def takes(name, option):
    return any(option in parameter.opts for parameter in COMMANDS[name].params)


def test_the_tour_takes_in_every_client_command():
    clients = {name for name, command in COMMANDS.items() if ".client." in command.callback.__module__}
    assert {command_of(line) for line, *_ in TOUR} == clients - LONG_RUNNING


def test_every_command_that_has_a_result_takes_json():
    assert {name for name in COMMANDS if not takes(name, "--json")} == LONG_RUNNING | PRINT_YAML


@pytest.mark.parametrize("as_json", [False, True], ids=["for people", "for scripts"])
async def test_every_client_command_does_its_job(cli, remit, tmp_path, as_json):
    old = await remit.admin.agent(key="old")
    first, second = [(await old.delete(f"/crm/contacts/{number}")).json["approval"]["id"] for number in (1, 2)]
    (tmp_path / "agents.yaml").write_text("agents: {bot: {tools: crm_export, delegation: crm:read}}")
    await cli(f"login --email {ADMIN_EMAIL} --password-stdin")
    names = {
        "offered": await offer(remit, definition("Changed.")),
        "signal": await plant_signal(remit, old),
        "first": first,
        "second": second,
        "decision": (await old.delete("/crm/contacts/1")).decision_id,
        "session": old.credential["session"]["id"],
        "prefix": old.credential["prefix"],
        "launcher_key": (await remit.admin.present("POST", "/agents/old/launcher-keys")).ok()["id"],
        "directory_token": (await remit.admin.present("POST", "/directory-tokens")).ok()["id"],
        "token": (await remit.admin.post("/tokens", {"email": ADMIN_EMAIL, "password": PASSWORD})).ok()["id"],
        "file": shlex.quote(str(tmp_path / "agents.yaml")),
    }
    for template, read, found in TOUR:
        line = template.format_map(names) + " --password-stdin" * takes(command_of(template), "--password-stdin")
        result = await cli(line + " --json" * as_json, stdin=f"{PASSWORD}\n" * 2)
        if as_json and found is not None:
            printed = json.loads(result.stdout)
            items = printed if isinstance(printed, list) else [printed]
            assert any(found.items() <= item.items() for item in items), (line, printed)
        else:
            assert read in result.output, line


async def test_help_is_grouped_plain_and_fits_80_columns(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert re.search(r"Running a gateway:\n  init .*Agents:\n  agent ", (await cli("-h")).stdout, re.DOTALL)
    for name, command in COMMANDS.items():
        page = (await cli(f"{name} --help")).stdout
        assert not re.search(r"<(bool|str|path)>|[{}]|.{81}", page), page
        assert all(option.help for option in command.params if option.opts[0].startswith("-")), name


async def test_the_exit_status_says_what_kind_of_failure_it_was(cli, remit, agent, monkeypatch):
    for line, status, said in [
        ("agent lst", 2, "Did you mean 'list'"),
        ("agent create Bad!", 2, "agent_key"),
        ("agent create bot --tool nothing", 2, "matches nothing"),
        (f"agent grant {agent.key}", 2, "--tool or --delegate"),
        (f"token --agent {agent.key} --ttl soon", 2, "such as 30s"),
        (f"token --agent {agent.key} --ttl 0", 2, "ttl_seconds"),
        ("login --email a@example.com --url localhost:1", 2, "http://"),
        ("agent create bot", 1, "--password-stdin"),
        ("logout", 3, "No token"),
        ("agent create bot --password-stdin", 4, "password"),
        ("agent show nobody", 5, "no such agent"),
        ("user offboard nobody@example.com", 5, "Nobody"),
        (f"user offboard {ADMIN_EMAIL}", 6, "admin"),
    ]:
        result = await cli(line, stdin="not the password\n", status=status)
        assert (result.stdout, said in result.stderr) == ("", True), (line, result.stderr)

    monkeypatch.setenv("REMIT_TOKEN", (await remit.admin.add_person()).token)
    await cli("role create ops --password-stdin", status=4)
    monkeypatch.setenv("REMIT_TOKEN", agent.token)
    assert "remit login" in (await cli("whoami", status=3)).stderr
    monkeypatch.setenv("REMIT_URL", remit.metrics_url)
    assert "does not answer as Remit" in (await cli("whoami", status=7)).stderr


async def test_client_commands_start_without_importing_the_server(shell, agent):
    shell.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    server = {"aiohttp", "asyncpg", "gateway.app", "gateway.admin", "gateway.catalogue", "gateway.store"}
    # Typer itself imports pydantic as soon as it converts a value, so only the help can show that Remit does not.
    for line, unwanted in [
        ("--help", server | {"pydantic"}),
        ("agent list", server),
        (f"agent connect {agent.key}", server),
        (f"run --agent {agent.key} --purpose Test true", server),
    ]:
        process = await shell.run(*line.split())
        process.ok()
        imported = set(re.findall(r"\| +([\w.]+)$", process.err, re.MULTILINE))
        assert "gateway.cli" in imported
        assert not imported & unwanted, line


async def test_completion_offers_names_from_the_gateway_and_never_complains(shell, agent):
    shell.environment |= {"_REMIT_COMPLETE": "complete_bash", "COMP_WORDS": "remit agent show b", "COMP_CWORD": "3"}
    assert (await shell.run()).ok().split() == [agent.key]
    del shell.environment["REMIT_TOKEN"]
    signed_out = await shell.run()
    assert (signed_out.ok().strip(), signed_out.err) == ("", "")
