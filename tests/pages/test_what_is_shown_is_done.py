"""A proof is spent on what the person read, and ends with the device that gave it."""

from tests.support.clients import PASSWORD
from tests.support.forms import send_again, text_of, visiting
from tests.support.stack import CRM


async def test_a_confirmation_is_asked_again_if_its_sentence_has_changed(remit, visitor):
    member = await remit.admin.add_person()
    (await remit.admin.present("POST", "/roles", {"name": "reader", "permissions": ["crm:read"]})).ok()
    path = f"/people/{member.id}"
    asking = await visitor.submit(path, role="reader")
    assert "crm:read" in text_of(asking)

    (await remit.admin.present("PATCH", "/roles/reader", {"permissions": ["billing:refund"]})).ok()
    again = await send_again(visitor, path, asking, password=PASSWORD)

    assert "billing:refund" in text_of(again)
    assert (await member.get("/me")).ok()["permissions"] == []
    assert (await send_again(visitor, path, again, password=PASSWORD)).status == 303


async def test_the_second_approver_reads_the_whole_resource_of_an_approval_issued_ahead(remit, visitor, agent):
    await remit.reload(CRM.replace("record: [amount]", "approvers: 2"))

    for resource in ("ch_7#None", f"ch_7#{'0' * 64}"):
        wanted = {"tool": "crm_refund", "resource": resource}
        issued = (await remit.admin.present("POST", f"{agent.path}/approvals", wanted)).ok()
        for path in ("/", f"/approvals/{issued['id']}"):
            assert resource in text_of(await visitor.get(path))


async def test_resetting_someones_passkeys_signs_them_out(remit):
    member = await remit.admin.add_person()
    browser = await visiting(remit, member)

    (await remit.admin.present("POST", f"/users/{member.id}/passkeys/reset")).ok()

    assert (await browser.is_signed_in(), (await member.get("/me")).status) == (False, 401)
