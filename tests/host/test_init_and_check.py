"""`remit init` and `remit check`."""

import json
import re

from gateway.assets import CONFIG
from tests.support.clients import PASSWORD
from tests.support.processes import postgres_pid
from tests.support.stack import ADMIN_EMAIL


async def test_init_in_an_empty_folder_leaves_a_valid_file_and_a_token_that_works(host):
    said = (await host.init()).ok()

    assert (host.folder / "remit.yaml").read_text() == (CONFIG / "starter.yaml").read_text()
    assert host.state_dir.stat().st_mode & 0o077 == 0
    assert postgres_pid(host.state_dir) is None
    assert PASSWORD not in said
    assert "names no upstream yet" in (await host.run("check")).ok()

    host.write()
    me = (await (await host.serve()).person(re.search(r"REMIT_TOKEN=(\S+)", said)[1]).get("/me")).ok()
    assert (me["email"], me["organization"], me["permissions"]) == (ADMIN_EMAIL, "default", ["*"])


async def test_init_again_adds_an_organization_but_never_takes_one_over(host, empty_database_url):
    host.write(database_url=empty_database_url)
    file = (host.folder / "remit.yaml").read_text()
    first = await host.found()

    added = await host.init("--json", "--organization", "Second", admin="B@example.com", password=f" {PASSWORD} \r")
    again = await host.init(admin="intruder@example.com")

    second = json.loads(added.ok())
    assert (second["organization"], second["admin"]) == ("second", "b@example.com")
    assert "The organization default exists" in again.complaint()
    assert (host.folder / "remit.yaml").read_text() == file
    assert not host.state_dir.exists()
    serving = await host.serve()
    for token, email in [(first, ADMIN_EMAIL), (second["token"], "b@example.com")]:
        assert [person["email"] for person in (await serving.person(token).get("/users")).ok()["items"]] == [email]
    spaces_kept = {"email": "b@example.com", "password": f" {PASSWORD} "}
    assert (await serving.person(None).post("/tokens", spaces_kept)).status == 201


async def test_init_says_what_is_wrong_with_its_input_and_creates_nothing(host):
    assert "e-mail address" in (await host.init(admin="nobody")).complaint()
    assert "letters, digits" in (await host.init("--organization", "two words")).complaint()
    assert "12 to 1024 characters" in (await host.init(password="short")).complaint()
    assert "UTF-8" in (await host.init(password=f"{PASSWORD}\udcff")).complaint()
    assert "--password-stdin" in (await host.run("init", "--admin", ADMIN_EMAIL)).complaint()
    assert "Cannot write" in (await host.init("--config", "absent/remit.yaml")).complaint()

    assert list(host.folder.iterdir()) == []


async def test_init_leaves_a_broken_file_as_it_is(host):
    file = host.folder / "remit.yaml"
    file.write_text("# hours of work\nupstraems: {}\n")

    assert "remit.yaml:2:" in (await host.init()).complaint()

    assert file.read_text() == "# hours of work\nupstraems: {}\n"
    assert list(host.folder.iterdir()) == [file]


async def test_check_needs_no_database_and_gives_each_error_its_line(host, crm):
    assert "run 'remit init'" in (await host.run("check")).complaint()

    host.write(crm)
    assert (await host.run("check")).ok() == "crm: 7 tools\nThe file is valid.\n"
    assert not host.state_dir.exists()

    broken = crm.replace("effect: write", "effect: wrote")
    (host.folder / "other.yaml").write_text(broken)
    complaint = (await host.run("check", "--config", "other.yaml")).complaint()
    wrong_lines = [str(number) for number, line in enumerate(broken.split("\n"), 1) if "wrote" in line]
    assert re.findall(r"other\.yaml:(\d+):", complaint) == wrong_lines


async def test_the_starter_files_examples_are_valid_once_uncommented(host):
    examples = (CONFIG / "starter.yaml").read_text().partition("\n")[2]
    (host.folder / "remit.yaml").write_text(re.sub(r"(?m)^# ", "", examples))
    host.environment |= {"DATABASE_URL": "postgresql://owner@db.example.com/remit", "CRM_TOKEN": "secret"}

    assert "crm: 3 tools" in (await host.run("check")).ok()
