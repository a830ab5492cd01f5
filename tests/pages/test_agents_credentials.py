"""Arming and stopping an agent from its pages."""

import asyncio
import re

import pytest

from tests.support.clients import PASSWORD, Client
from tests.support.forms import confirmed, copyable, send_again, text_of


async def test_a_credential_is_shown_once_works_as_pasted_and_rotates(remit, visitor, agent):
    path = f"{agent.path}/credentials"
    page = await visitor.submit(path, hours="1", purpose="tickets")
    pasted = Client(remit.http, copyable(page, "Base URL for crm"), copyable(page, "Key"))
    assert (await pasted.get("/contacts")).status == 200
    assert (await pasted.patch("/contacts/7", {})).refusal == (403, "writes_off")
    assert pasted.token not in text_of(await visitor.get(path))

    asking = await visitor.submit(path, rotate=agent.credential["id"])
    assert (await agent.get("/crm/contacts")).status == 200
    pasted.token = copyable(await send_again(visitor, path, asking, sure="yes"), "Key")
    assert [(await agent.get("/crm/contacts")).status, (await pasted.get("/contacts")).status] == [401, 200]

    refused = await visitor.submit(path, hours="13", purpose="kept")
    assert (refused.status, 'value="kept"' in text_of(refused)) == (422, True)


@pytest.mark.parametrize(
    ("page", "action", "form"),
    [
        ("{agent}/credentials", "", {"hours": "1"}),
        ("{agent}/credentials", "", {"rotate": "{credential}", "sure": "yes"}),
        ("{agent}/launcher-keys", "", {"days": "1", "password": PASSWORD}),
        ("/people/directory", "", {"days": "1", "password": PASSWORD}),
        ("/account", "/tokens", {"password": PASSWORD}),
    ],
)
async def test_a_form_that_is_sent_again_makes_no_second_secret(visitor, agent, page, action, form):
    page = page.format(agent=agent.path)
    form = {name: value.format(credential=agent.credential["id"]) for name, value in form.items()}

    def send(shown):
        form_id = re.findall(r'name="form_id" value="(.*?)"', text_of(shown))["rotate" in form]
        return visitor.submit(page + action, form_id=form_id, **form)

    shown = await visitor.get(page)
    made, again = sorted(await asyncio.gather(send(shown), send(shown)), key=lambda reply: reply.status)

    assert (made.status, again.status) == (200, 409)
    assert "only this once" in text_of(made)
    assert "nothing new was made" in text_of(again) and "only this once" not in text_of(again)
    assert (await send(made)).status == 200


async def test_revoking_takes_a_second_step(remit, visitor):
    for what, reason in (("/credentials/{id}/revoke", "credential_revoked"), ("/revoke", "agent_revoked")):
        agent = await remit.admin.agent()
        path = agent.path + what.format(id=agent.credential["id"])

        asking = await visitor.submit(path)
        assert (await agent.get("/crm/contacts")).status == 200
        await send_again(visitor, path, asking, sure="yes")
        assert (await agent.get("/crm/contacts")).refusal == (401, reason)
    assert "Revoked for good" in text_of(await visitor.get(agent.path))


async def test_a_launcher_key_takes_presence_and_mints_until_revoked(remit, visitor, agent):
    path = f"{agent.path}/launcher-keys"
    launcher = remit.admin.holding(copyable(await confirmed(visitor, path, "writes off", days="2"), "Launcher key"))
    assert (await launcher.post(f"{agent.path}/credentials", {})).status == 201

    revoking = f"{path}/{(await remit.admin.get(path)).ok()['items'][0]['id']}/revoke"
    await send_again(visitor, revoking, await visitor.submit(revoking), sure="yes")
    assert (await launcher.post(f"{agent.path}/credentials", {})).status == 401


async def test_stopping_takes_no_proof_and_resuming_does(visitor, agent):
    await visitor.submit(f"{agent.path}/suspend")
    assert (await agent.get("/crm/contacts")).refusal == (403, "agent_suspended")
    assert ">allowed<" not in text_of(await visitor.get(agent.path))

    await confirmed(visitor, f"{agent.path}/resume", f"Resume {agent.key}.")
    await visitor.submit(f"{agent.path}/sessions/{agent.credential['session']['id']}/end")
    assert (await agent.get("/crm/contacts")).refusal == (403, "session_ended")


async def test_reassigning_finds_the_new_owner_by_address(remit, visitor, agent):
    heir, path = await remit.admin.add_person(), f"{agent.path}/reassign"
    refused = await visitor.submit(path, owner="nobody@example.com", password=PASSWORD)
    assert (refused.status, 'value="nobody@example.com"' in text_of(refused)) == (422, True)

    await confirmed(visitor, path, f"Give {agent.key} to {heir.email}.", owner=heir.email)
    assert (await heir.get(agent.path)).ok()["delegation"] == []
