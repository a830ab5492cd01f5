"""A tool's `redact` fields reach the upstream and the approver, and nobody else."""

import pytest

from gateway.catalogue.load import load
from gateway.catalogue.problems import InvalidFile
from tests.support.visitor import Visitor, page_of

SECRET = "4242-4242"
CATALOGUE = """
upstreams:
  bank:
    url: UPSTREAM
    tools:
      pay:
        route: POST /payments/{id}
        self_approval: false
        record: [amount, payer, pin]
        redact: [card, pin, secret]
"""


async def test_only_an_approver_sees_them(start_remit, upstream):
    remit = await start_remit(CATALOGUE)
    owner = await remit.admin.add_person("bank:write")
    agent = await owner.agent(["bank_pay"], ["bank:write"])
    owners_browser, approvers_browser = Visitor(remit), Visitor(remit)
    await owners_browser.sign_in(owner.email)
    await approvers_browser.sign_in()

    for query, sent in (
        ("", {"json": {"amount": 4900, "pin": SECRET, "payer": {"wallets": [{"Card": {"number": SECRET}}]}}}),
        (f"?amount=4900&pin={SECRET}", {}),
        ("", {"data": {"amount": "4900", "source[card][number]": SECRET}}),
        ("?amount=4900", {"data": f"card={SECRET}"}),
        ("", {"data": {"amount": "4900", "payer": f'{{"card": "{SECRET}"}}'}}),
        ("", {"json": {"amount": 4900, "\u017fecret": SECRET}}),
        (f"?amount=4900&note=1;secret={SECRET}", {}),
    ):
        asked = await agent.post(f"/bank/payments/7{query}", **sent)
        path = page_of(asked)

        for masked in (await owner.get(path), await owners_browser.get(path)):
            assert (b"4900" in masked.body, b"(redacted)" in masked.body) == (True, True)
            assert SECRET.encode() not in masked.body
        assert [(await reader.get(f"{path}/body")).status for reader in (owner, owners_browser)] == [403, 403]
        for whole in (await remit.admin.get(path), await approvers_browser.get(path)):
            assert SECRET.encode() in whole.body

        await remit.admin.approve(asked)
        assert (await agent.post(f"/bank/payments/7{query}", **sent)).status == 200
        assert SECRET in f"{upstream.seen[-1].target} {upstream.seen[-1].body}"

    assert await remit.sql("SELECT FROM trail WHERE strpos(detail::text, $1) > 0", SECRET) == []

    (await remit.admin.patch(f"/users/{owner.id}", {"role": "member"})).ok()
    await remit.reload("upstreams: {}")
    assert (await owner.get(path)).ok()["request"]["masked"]


@pytest.mark.parametrize(
    "change", [("[card, pin, secret]", "[id]"), ("self_approval: false", 'resource: "{args.card.last4}"')]
)
def test_what_everyone_sees_cannot_be_redacted(tmp_path, change):
    (tmp_path / "remit.yaml").write_text(CATALOGUE.replace("UPSTREAM", "http://localhost").replace(*change))

    with pytest.raises(InvalidFile, match="take it out of 'redact'"):
        load(tmp_path / "remit.yaml")
