"""One's own tokens, passkeys and password."""

import re

from tests.support.authenticator import Passkey
from tests.support.clients import PASSWORD


async def test_a_token_takes_presence_is_shown_once_and_can_be_revoked(remit, visitor):
    assert b"Confirm that it is you" in (await visitor.submit("/account/tokens")).body
    wrong = await visitor.submit("/account/tokens", password="a slip")
    assert (wrong.status, b"a slip" in wrong.body) == (403, False)

    shown = (await visitor.submit("/account/tokens", password=PASSWORD)).body.decode()

    holder = remit.admin.holding(re.search(r"trm_pat_\w{12}_\w+", shown)[0])
    assert holder.token.encode() not in (await visitor.get("/account")).body
    newest = (await holder.get("/tokens")).ok()["items"][0]
    await visitor.submit(f"/account/tokens/{newest['id']}/revoke")
    assert (await holder.get("/me")).status == 401


async def test_a_passkey_can_be_removed(remit, visitor):
    passkey = await Passkey.enrolled(remit.admin)

    assert (await visitor.submit(f"/account/passkeys/{passkey.id}/remove")).status == 303

    assert (await remit.admin.get("/me/passkeys")).ok()["items"] == []


async def test_a_new_password_takes_the_old_one_and_ends_other_sign_ins(visitor, stranger):
    new = "another long password"
    await stranger.sign_in()
    assert (await visitor.submit("/account/password", new_password=new)).status == 403

    assert (await visitor.submit("/account/password", new_password=new, password=PASSWORD)).status == 303

    assert (await visitor.is_signed_in(), await stranger.is_signed_in()) == (True, False)
    assert (await stranger.sign_in(password=new)).status == 303
