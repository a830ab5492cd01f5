"""`remit definition` accepts only what someone has read."""

from gateway.cli.client import api
from tests.support.clients import PRESENCE
from tests.support.definitions import TOOL, definition, offer


async def test_a_script_must_name_the_offer(cli, remit):
    stale = await offer(remit, definition("One."))
    await offer(remit, definition("Two."))

    assert "--sha256" in (await cli(f"definition accept {TOOL} --password-stdin", status=2)).stderr
    await cli(f"definition accept {TOOL} --sha256 {stale} --password-stdin", status=6)
    assert (await cli.json(f"definition show {TOOL}"))["changed"]


async def test_a_person_is_shown_the_change_with_nothing_hidden_and_then_accepts_it(cli, remit, monkeypatch):
    monkeypatch.setattr(api, "presence", lambda _: PRESENCE)  # as typed at a terminal
    sha256 = await offer(remit, definition("Reads\x1b[2K\u202e\nall."))

    printed = (await cli(f"definition accept {TOOL}")).stdout

    assert 'description\n- "Reads a contact."\n+ "Reads\\u001b[2K\\u202e\\nall."\n' in printed
    assert (await cli.json(f"definition show {TOOL}"))["pinned_sha256"] == sha256
