"""Basic, and secrets that stand in files."""

import base64
import json
import os
import pickle
import sys
from pathlib import Path

import pytest

from gateway.upstream import secret_files
from tests.catalogue.files import in_upstream, loaded, problems
from tests.support.clients import eventually
from tests.support.mcp_scene import DECLARED, DELEGATION, FILES, placed
from tests.support.mcp_wire import MODERN, RawClient
from tests.support.secrets import all_that_is_shown, crm_with, logged

SCRIPT = Path(__file__).parents[1] / "support/mcp_stdio.py"
FROM_FILE = crm_with("headers: {Authorization: 'Bearer ${file:key}'}")
OAUTH = "oauth: {token_url: 'https://login.example.com/token', client_id: a, client_secret: '${file:key}'%s}"


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key").write_text("hunter2\n")
    return tmp_path / "key"


async def sent_by(agent, upstream):
    (await agent.get("/crm/contacts")).ok()
    return upstream.seen[-1].headers["Authorization"]


async def test_basic_takes_either_half_from_text_or_a_file(remit, agent, upstream, key):
    for keys, expected in [("user: zoë, password: '${file:key}'", "zoë:hunter2"), ("user: sk_1", "sk_1:")]:
        await remit.reload(crm_with(f"basic: {{{keys}}}"))
        assert await sent_by(agent, upstream) == f"Basic {base64.b64encode(expected.encode()).decode()}"


async def test_a_file_is_not_read_for_each_call_but_a_turned_link_is_followed(remit, agent, upstream, key, monkeypatch):
    await remit.reload(FROM_FILE)
    with monkeypatch.context() as patched:
        patched.setattr(secret_files, "REREAD_SECONDS", 3600)
        assert await sent_by(agent, upstream) == "Bearer hunter2"
        key.with_name("next").write_bytes(b"\xef\xbb\xbfhunter3\r\n")
        key.unlink()
        key.symlink_to("next")
        assert await sent_by(agent, upstream) == "Bearer hunter2"

    async def has_changed():
        return await sent_by(agent, upstream) == "Bearer hunter3"

    await eventually(has_changed)


async def test_calls_stop_while_a_file_is_unusable(remit, agent, upstream, key, caplog, without_pauses):
    await remit.reload(FROM_FILE)
    await sent_by(agent, upstream)
    spoilers = [lambda: None, key.touch, lambda: os.mkfifo(key), lambda: key.write_text("hunter2\r\nSudo: root")]
    for spoil in spoilers:
        key.unlink(missing_ok=True)
        spoil()

        reply = await agent.patch("/crm/contacts/7", {})

        assert reply.refusal == (502, "upstream_unreachable") and "a file that holds" in reply.json["message"]
        outcome = await remit.admin.outcome(reply)
        assert (outcome["state"], outcome["cause"]) == ("not_forwarded", "secret_unavailable")
        assert str(key) in logged(caplog, "upstream_secret_unavailable")[-1]["why"]
        assert "hunter2" not in await all_that_is_shown(remit, caplog, reply)
    assert len(upstream.seen) == 1

    key.write_text("hunter3")
    assert await sent_by(agent, upstream) == "Bearer hunter3"


async def test_a_child_process_is_replaced_when_its_secret_changes(start_remit, key, without_pauses):
    command = f"command: {json.dumps([sys.executable, '-I', '-S', str(SCRIPT), MODERN])}"
    remit = await start_remit(placed(FILES, command, "env: {KEY: '${file:key}'}"))
    client = await RawClient.connected(await remit.admin.agent(DECLARED, DELEGATION))

    async def process():
        found = (await client.call("files_read", {})).result["structuredContent"]
        return found["pid"], found["environment"]["KEY"]

    first = await process()
    assert first[1] == "hunter2" and await process() == first
    key.write_text("two\nlines\n")
    assert (await process())[1] == "two\nlines"
    key.unlink()
    assert (await client.call("files_read", {})).reason == "upstream_unreachable"


def test_a_file_is_found_beside_the_catalogue_that_names_it_and_a_variable_names_none(tmp_path, monkeypatch):
    monkeypatch.setenv("ODD", "${file:missing}")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/key").write_text("hunter2")
    (tmp_path / "more/crm.yaml").write_text(in_upstream("headers: {X-Odd: '${ODD}'}\n" + OAUTH % ""))

    server = loaded(tmp_path, "include: more/crm.yaml").upstreams["crm"].server

    assert server.secret_headers == (("X-Odd", "${file:missing}"),)
    assert server.access.oauth.client_secret.parts == (tmp_path / "more/key",)
    assert {pickle.loads(pickle.dumps(server))} == {server}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("headers: {X-Key: '${file:missing}'}", "missing cannot be read"),
        ("headers: {X-Key: '${file:.}'}", "cannot be read"),
        ("aliases: ['https://${file:key}']", "is read only under"),
        ("basic: {user: 'a:hunter2'}", "cannot hold a colon"),
        ("basic: {}", "give user, password or both"),
        ("basic: {pasword: hunter2}", "did you mean password?"),
        ("basic: {user: a}\nheaders: {authorization: hunter2}", "keep one"),
        ("basic: {user: a}\n" + OAUTH % "", "keep one"),
        ("oauth: {client_id: a, client_secret: hunter2}", "token_url: is missing"),
        (OAUTH % ", scopes: a", "did you mean scope?"),
        (OAUTH % ", tls: {cert: a}", "unknown key"),
        (OAUTH % ", params: {grant_type: password}", "sends this field itself"),
        ("tls: {ca: key}", "holds no certificate"),
        ("tls: {certificate: key}", "no private key"),
        ("tls: {key: key}", "needs its certificate"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(tmp_path, key, keys, message):
    (problem,) = problems(tmp_path, in_upstream(keys))

    assert message in str(problem) and "hunter2" not in str(problem)
