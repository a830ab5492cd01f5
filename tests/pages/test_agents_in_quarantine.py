"""Seeing why an agent is in quarantine, and lifting it."""

from playwright.async_api import expect

from tests.support.browser import sign_in
from tests.support.clients import PASSWORD
from tests.support.forms import confirmed, text_of, visiting


async def caught(owner, path="/crm/export", **options):
    agent = await owner.agent(**options)
    assert (await agent.get(path)).refusal == (403, "tool_undeclared")
    return agent


async def quarantined(remit, *agents):
    return [(await remit.admin.get(agent.path)).ok()["quarantined"] for agent in agents]


async def tab_to(page, target):
    for _ in range(30):
        if await target.evaluate("element => element === document.activeElement"):
            return
        await page.keyboard.press("Tab")
    raise AssertionError(f"The keyboard does not reach {target}.")


async def test_an_operator_declares_the_tool_and_lifts_by_keyboard(remit, page):
    agent = await caught(remit.admin)
    await page.goto(remit.admin_url + agent.path)
    await sign_in(page, remit.admin.email)
    await expect(page.get_by_text("crm_export", exact=True)).to_be_visible()
    await expect(page.get_by_text("crm:read is delegated")).to_be_visible()

    for target, typed in (
        (page.get_by_role("button", name="Declare this tool and lift"), ""),
        (page.get_by_label("Your password"), PASSWORD),
    ):
        await tab_to(page, target)
        await page.keyboard.type(typed)
        async with page.expect_navigation():
            await page.keyboard.press("Enter")

    await expect(page.get_by_role("status")).to_contain_text("the quarantine is lifted")
    assert (await agent.get("/crm/export")).status == 200


async def test_an_operator_sees_the_cause_without_the_trail_and_an_owner_cannot_lift(remit):
    owner = await remit.admin.add_person()
    agent = await caught(owner, delegation=[])
    operator = await visiting(remit, await remit.admin.add_person("workloads:manage"))

    page = text_of(await operator.get(agent.path))
    assert "crm_export" in page
    assert "would still be refused. crm:read is not delegated" in page
    record = (await owner.get(agent.path)).ok()["quarantine_record"]
    assert (await operator.get(f"/trail/{record}")).status == 404

    owning = await visiting(remit, owner)
    assert "Only an operator can lift" in text_of(await owning.get(agent.path))
    for path in (f"{agent.path}/lift", f"{agent.path}/declare-and-lift", "/agents"):
        assert (await owning.submit(path, tool="crm_export", agents=agent.key, password=PASSWORD)).status == 403
    assert "crm_export" not in (await owner.get(agent.path)).ok()["tools"]

    await confirmed(operator, f"{agent.path}/lift", f"Lift the quarantine of {agent.key}.")
    await owning.submit(f"{agent.path}/quarantine", note="odd")
    assert f"{owner.email} put it there: “odd”" in text_of(await operator.get(agent.path))


async def test_only_the_tool_that_caused_the_quarantine_can_be_declared_with_the_lift(remit, visitor):
    known, unknown = await caught(remit.admin, tools=["crm_upload"]), await caught(remit.admin, "/crm/nowhere")
    assert "Declare this tool" not in text_of(await visitor.get(unknown.path))

    for agent in (known, unknown):
        assert (
            await visitor.submit(f"{agent.path}/declare-and-lift", tool="crm_refund", password=PASSWORD)
        ).status == 409
    assert (await visitor.submit(f"{known.path}/declare-and-lift", tool="crm_export", password="wrong")).status == 403
    assert (await remit.admin.get(known.path)).ok()["tools"] == ["crm_upload"]
    assert await quarantined(remit, known, unknown) == [True, True]


async def test_several_are_lifted_on_one_proof_all_or_none(remit):
    person = await remit.admin.add_person("workloads:manage")
    one, two = await caught(person, key="a-one"), await caught(person, key="a-two")
    beyond_their_role = await caught(remit.admin, key="z-admins")
    operator, path = await visiting(remit, person), "/agents?show=quarantined"

    refused = await operator.submit(path, agents=["a-one", "z-admins"], password=PASSWORD)
    assert (refused.status, "z-admins: " in text_of(refused)) == (403, True)
    assert 'value="a-one" checked' in text_of(refused)
    assert (await operator.submit(path)).status == 422
    assert await quarantined(remit, one, two, beyond_their_role) == [True, True, True]

    await confirmed(operator, path, "Lift the quarantine of a-one, a-two.", agents=["a-one", "a-two"])
    assert await quarantined(remit, one, two, beyond_their_role) == [False, False, True]
