"""What each kind of rule does to a call, and what is said and kept about it."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.refunds import ASKS, approval_id
from tests.support.rules import ALLOWED, BY_RULE, IN_ERROR, pay, paying, rule
from tests.support.visitor import Visitor

LARGE = "args.amount > 100"


@pytest.mark.parametrize(
    ("then", "verdict", "afterwards"),
    [
        ("deny", "deny", ALLOWED),
        ("halt", "quarantine", (403, "agent_quarantined")),
        ("revoke", "revoke", (401, "agent_revoked")),
    ],
)
async def test_a_rule_that_holds_refuses_the_call_with_its_message(start, upstream, then, verdict, afterwards):
    _, agent = await start(paying("rules:", rule(LARGE, then, "Over the budget.")))
    assert (await pay(agent, amount=100)).refusal == ALLOWED

    refused = await pay(agent, amount=101)

    assert (refused.refusal, refused.json["verdict"]) == (BY_RULE, verdict)
    assert "Over the budget." in refused.json["message"]
    assert len(upstream.seen) == 1
    assert (await pay(agent, amount=1)).refusal == afterwards


async def test_an_error_denies_whatever_the_rule_would_have_done_and_quotes_no_value(start, upstream):
    _, agent = await start(paying("rules:", rule("false"), rule(LARGE, "revoke")))

    for fields in ({}, {"amount": "hunter2"}, {"amount": None}, {"amount": [1]}, {"amount": 2**64}):
        refused = await pay(agent, **fields)
        assert refused.refusal == IN_ERROR, fields
        assert "rule 2" in refused.json["message"] and b"hunter2" not in refused.body

    assert upstream.seen == []
    assert (await pay(agent, amount=1)).refusal == ALLOWED


async def test_an_approval_that_a_rule_asked_for_lets_one_call_through(start, upstream):
    remit, agent = await start(paying("rules:", rule(LARGE, "step_up")))
    await remit.admin.approve(await pay(agent, amount=500))

    assert (await pay(agent, amount=5)).refusal == ALLOWED
    assert (await pay(agent, amount=501)).refusal == ASKS
    racing = await asyncio.gather(*(pay(agent, amount=500) for _ in range(10)))

    assert sorted(reply.status for reply in racing) == [200] + [428] * 9
    assert [seen.body for seen in upstream.seen] == [b'{"amount": 5}', b'{"amount": 500}']


async def test_people_are_shown_the_rules_and_why_they_ask(start):
    rules = rule(LARGE, "step_up", "A large sum."), rule("args.amount > 200", "step_up", "Very large.")
    remit, agent = await start(paying("limit: 9/hour", "rules:", *rules))
    small, large, visitor = await pay(agent, amount=5), await pay(agent, amount=500), Visitor(remit)
    await visitor.sign_in()

    pages = {
        f"/approvals/{approval_id(large)}": ["A large sum. Very large."],
        f"/trail/{large.decision_id}": [
            "rules and limits let it pass?",
            "A rule asked",
            "9/hour, with 1 used",
            "&gt; 100",
        ],
        f"/trail/{small.decision_id}": ["No rule or limit stood against it.", "This call needed no approval."],
        agent.path: ["2 rules · 9/hour", ">allowed<"],
    }
    for path, texts in pages.items():
        page = (await visitor.get(path)).body.decode()
        assert [text for text in texts if text not in page] == [], path
    (tool,) = (await remit.admin.get("/tools")).ok()["items"]
    assert (tool["rules"][0], tool["limits"]) == (
        {"when": LARGE, "then": "step_up", "message": "A large sum."},
        ["9/hour"],
    )


async def test_a_rule_reads_the_agent_its_delegator_and_its_session(start):
    known = 'agent.key == "bot" && delegator.role == "admin" && "crm:write" in agent.delegation'
    remit, agent = await start(paying("rules:", rule(f'{known} && session.purpose == "testing"')))

    assert (await pay(agent)).refusal == BY_RULE
    assert (await pay(await remit.admin.mint(agent, purpose="another"))).refusal == ALLOWED


async def test_a_bound_field_is_the_agents_own_or_absent(start):
    _, agent = await start(paying("bind: {actor: agent.key, on.behalf: delegator.email}"))
    cases = [
        ({}, ALLOWED),
        ({"actor": "bot", "on": {"behalf": "admin@example.com"}}, ALLOWED),
        ({"actor": "another"}, BY_RULE),
        ({"actor": None}, BY_RULE),
        ({"on": {"behalf": "owner@example.com"}}, BY_RULE),
        ({"actor": ["bot"]}, IN_ERROR),
        ({"actor": "bot\0another"}, IN_ERROR),
        ({"Actor": "another"}, (400, "ambiguous_request")),
        ({"on": '{"behalf": "owner@example.com"}'}, (400, "ambiguous_request")),
    ]

    assert [(fields, (await pay(agent, **fields)).refusal) for fields, _ in cases] == cases


@pytest.fixture(params=["EAST-13", "WEST+11"])
def far_from_utc(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


async def test_now_does_not_depend_on_the_zone_of_the_process(start, far_from_utc):
    earlier, later = ((datetime.now(UTC) + timedelta(minutes=n)).isoformat() for n in (-10, 10))
    _, agent = await start(paying("rules:", rule(f'now > timestamp("{earlier}") && now < timestamp("{later}")')))

    assert (await pay(agent)).refusal == BY_RULE


async def test_a_redacted_or_large_field_is_judged_whole_and_kept_out_of_the_trail(start):
    rules = rule('args.card.startsWith("card-4")'), rule('args.note.endsWith("forbidden")')
    remit, agent = await start(paying("redact: card", "rules:", *rules))
    note = "lengthy " * 500

    replies = [
        await pay(agent, card="card-4000", note=""),
        await pay(agent, card="card-5000", note=f"{note}forbidden"),
        await pay(agent, card="card-5000", note=note),
    ]

    assert [reply.refusal for reply in replies] == [BY_RULE, BY_RULE, ALLOWED]
    assert (await remit.admin.decision(replies[2]))["call"]["withheld"] == ["card", "note"]
    trail = str([row[0] for row in await remit.sql("SELECT detail::text FROM trail")])
    assert [word for word in ("card-4000", "card-5000", "lengthy") if word in trail] == []
