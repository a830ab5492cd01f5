"""The `notify:` section of the file."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile
from tests.support.webhooks import new_secret, notify

SECRET = new_secret()
HOOK = {"webhook": "https://hooks.example.com/hush?key=hush", "secret": SECRET}
CHAT = {"apprise": "json://user:hush@chat.example.com/hush"}

MISTAKES = [
    ({"on": "approval"}, "give either apprise: or webhook:"),
    (HOOK | CHAT, "give either apprise: or webhook:"),
    ({"webhook": HOOK["webhook"]}, "add 'secret:'"),
    (CHAT | {"secret": SECRET}, "remove 'secret'"),
    (HOOK | {"secret": "hush" * 10}, "expected whsec_"),
    (HOOK | {"secret": "whsec_hush"}, "expected whsec_"),
    (HOOK | {"secret": "whsec_" + "hush!é" * 8}, "expected whsec_"),
    (HOOK | {"secret": "${NO_SUCH_SECRET}"}, "NO_SUCH_SECRET is unset"),
    (HOOK | {"webhook": "ftp://hush.example.com"}, "expected a URL"),
    (HOOK | {"webhook": "https://example.com:hush"}, "expected a URL"),
    (HOOK | {"on": ["sunrise"]}, "'approval', 'quarantine', 'definition' or 'signal'"),
    (HOOK | {"on": []}, "at least 1"),
    (HOOK | {"secrets": "hush"}, "did you mean secret?"),
    ({"apprise": "nothing://hush"}, "Apprise cannot use this URL"),
    ({"apprise": CHAT["apprise"] + "?redirect=yes"}, "redirects are never followed"),
    ("json://hush", "expected keys and values"),
    (HOOK, "already in the list"),
]


def loaded(folder, text):
    (folder / "remit.yaml").write_text(text)
    return load(folder / "remit.yaml")


@pytest.mark.parametrize(("destination", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_a_mistake_is_reported_with_its_line_and_without_its_value(tmp_path, destination, message):
    with pytest.raises(InvalidFile) as invalid:
        loaded(tmp_path, notify(default=[HOOK, destination]))

    (problem,) = invalid.value.problems
    assert (problem.file.name, problem.line) == ("remit.yaml", 4)
    assert message in problem.message
    assert "hush" not in problem.message


def test_a_loaded_file_does_not_show_its_secrets(tmp_path):
    assert "hush" not in repr(loaded(tmp_path, notify(default=[HOOK, CHAT])))


def test_the_manuals_example_loads_with_its_variables_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("NTFY_TOPIC", "approvers")
    monkeypatch.setenv("WEBHOOK_SECRET", SECRET)
    page = (Path(__file__).parents[2] / "docs/notifications.md").read_text()

    chat, hook = loaded(tmp_path, re.search(r"```yml\n(.*?)```", page, re.DOTALL)[1]).destinations

    assert (chat.url, chat.kinds) == ("ntfys://ntfy.example.com/approvers", {"approval"})
    assert (len(hook.signing_keys[0]), hook.kinds) == (32, {"approval", "quarantine", "definition", "signal"})


def test_apprise_is_not_imported_for_webhooks_alone(tmp_path):
    (tmp_path / "remit.yaml").write_text(notify(default=[HOOK]))
    script = (
        "import sys, pathlib, gateway.app as a; a.load(pathlib.Path('remit.yaml')); print('apprise' in sys.modules)"
    )

    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"False\n"
