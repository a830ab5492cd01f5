"""A reload neither quarantines honest agents nor lets a call through by the catalogue that it replaced."""

CATALOGUE = """
upstreams:
  crm:
    url: UPSTREAM
    tools:
      me: {route: GET /contacts/me}
      get_contact: {route: "GET /contacts/{id}"}
      files: {route: "GET /files/{path*}"}
      payroll: {route: GET /files/payroll}
      update_contact: {route: "PATCH /contacts/{id}", effect: write}
      version: {route: GET /version, ambient: true}
"""
WITHDRAWN = (403, "tool_withdrawn")


async def test_a_route_that_a_declared_tool_lost_is_only_denied_whatever_it_now_falls_to(start_remit):
    remit = await start_remit(CATALOGUE)
    agent = await remit.admin.agent(["crm_me", "crm_files"])

    await remit.reload(CATALOGUE.replace("/contacts/me", "/contact/me").replace("      version:", "      # version:"))

    assert (await agent.get("/crm/contacts/me")).refusal == WITHDRAWN
    assert (await agent.get("/crm/version")).refusal == WITHDRAWN
    # A narrower tool under a declared catch-all was never this agent's.
    assert (await agent.get("/crm/files/payroll")).refusal == (403, "tool_undeclared")


async def test_an_sdks_probe_is_only_denied_after_the_agents_last_tool_is_withdrawn(start_remit):
    remit = await start_remit(CATALOGUE)
    agent = await remit.admin.agent(["crm_me"])

    (await remit.admin.put(f"{agent.path}/tools", {"tools": []})).ok()

    assert (await agent.get("/crm/version")).refusal == WITHDRAWN


async def test_a_body_that_outlasts_a_reload_is_judged_by_the_new_catalogue(start_remit, upstream):
    remit = await start_remit(CATALOGUE)
    agent = await remit.admin.agent(["crm_update_contact"])

    async def slowly():
        yield b"{"
        await remit.reload(CATALOGUE.replace("effect: write", "effect: irreversible"))
        yield b"}"

    # With Expect, the body begins only when the gateway, having read the head, asks for it.
    headers = {"Content-Type": "application/json"}
    reply = await agent.patch("/crm/contacts/7", data=slowly(), headers=headers, expect100=True)

    assert reply.refusal == (428, "approval_required")
    assert upstream.seen == []
