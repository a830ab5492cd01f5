"""What holds for every endpoint: lists, errors, and the record of each change."""

from datetime import datetime, timedelta
from urllib.parse import quote

from tests.support.clients import PASSWORD


async def test_a_list_pages_newest_first_with_no_gap_or_repeat(remit, agent):
    made = [(await agent.get(f"/crm/contacts/{n}")).decision_id for n in range(5)]

    seen, cursor = [], ""
    while cursor is not None:
        page = (await remit.admin.get(f"/decisions?limit=2&cursor={cursor}")).ok()
        seen, cursor = seen + [item["id"] for item in page["items"]], page["next"]

    assert seen == made[::-1]


async def test_decisions_are_filtered_by_agent_tool_verdict_and_time(remit, agent):
    other = await remit.admin.agent(delegation=[])
    replies = [await agent.get("/crm/contacts"), await agent.get("/crm/contacts/7"), await other.get("/crm/contacts/7")]
    at = datetime.fromisoformat((await remit.admin.decision(replies[1]))["at"])

    for query, expected in {
        f"agent={agent.key}": [0, 1],
        f"agent={other.id}&verdict=allow": [],
        "tool=crm_get_contact": [1, 2],
        "verdict=deny": [2],
        f"since={at.isoformat()}": [1, 2],
        f"until={quote(at.isoformat())}": [0, 1],
        f"since={(at + timedelta(days=1)).date()}": [],
    }.items():
        items = (await remit.admin.get(f"/decisions?{query}")).ok()["items"]
        assert [item["id"] for item in reversed(items)] == [replies[n].decision_id for n in expected], query


async def test_a_member_reads_only_their_own_agents_decisions(remit, agent):
    member, auditor = await remit.admin.add_person(), await remit.admin.add_person("trail:read")
    theirs, own = await agent.get("/crm/contacts"), await (await member.agent()).get("/crm/contacts")

    assert [item["id"] for item in (await member.get("/decisions")).ok()["items"]] == [own.decision_id]
    assert (await member.get(f"/decisions/{theirs.decision_id}")).status == 404
    assert len((await auditor.get("/decisions")).ok()["items"]) == 2


async def test_bad_input_is_named_and_never_quoted(remit):
    secret = {"password": PASSWORD}
    for method, path, body, named in (
        ("POST", "/agents", {"agent_key": "Upper", "presence": secret}, "agent_key"),
        ("POST", "/agents", {"agent_key": "0" * 32, "presence": secret}, "agent_key"),
        ("POST", "/agents", {"agent_key": "bot", "delegation": ["crm:*"], "presence": secret}, "delegation"),
        ("POST", "/agents", {"agent_key": "bot", "tools": ["a"] * 65, "presence": secret}, "tools"),
        ("POST", "/agents", {"agent_key": "bot", "tools": ["crm_refnud"], "presence": secret}, "crm_refund"),
        ("POST", "/agents", {"agent_key": "bot", "presence": PASSWORD}, "presence"),
        ("POST", "/agents", [PASSWORD], "body"),
        ("POST", "/users", {"email": "a@example.com", "role": "member", "password": "short"}, "password"),
        ("GET", "/decisions?verdit=deny", None, "verdit"),
        ("GET", "/decisions?limit=1001", None, "limit"),
    ):
        reply = await remit.admin.request(method, path, body)
        assert (reply.status, named in reply.json["error"]) == (422, True), reply.body
        assert PASSWORD.encode() not in reply.body
    assert (await remit.admin.get("/agents")).ok()["items"] == []


async def test_errors_outside_any_endpoint_are_json_too(remit):
    assert (await remit.admin.get("/nothing")).refusal == (404, "not_found")
    assert (await remit.admin.put("/me")).refusal == (405, "method_not_allowed")
    assert (await remit.admin.get("/agents/a%00b")).refusal == (404, "not_found")
    assert (await remit.admin.post("/agents", data=b" " * 3_000_000)).refusal == (413, "too_large")


async def test_each_change_is_recorded_with_its_author_and_proof(remit, agent):
    (await remit.admin.post(f"{agent.path}/quarantine", {"note": f"leaked \0 {agent.token}"})).ok()
    (await remit.admin.present("POST", f"{agent.path}/quarantine/lift")).ok()

    events = (await remit.admin.get(f"/events?agent={agent.key}")).ok()["items"][::-1]

    assert [(event["action"], event["detail"]["by"].get("proof")) for event in events] == [
        ("agent_registered", "password"),
        ("credential_minted", None),
        ("session_opened", None),
        ("agent_quarantined", None),
        ("quarantine_lifted", "password"),
    ]
    assert {event["detail"]["by"]["name"] for event in events} == {remit.admin.email}
    assert events[3]["detail"]["note"] == f"leaked \\u0000 twa_{agent.credential['prefix']}_[redacted]"
