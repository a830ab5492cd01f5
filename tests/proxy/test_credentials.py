"""Where a credential may go, and what anyone without one learns."""

from base64 import b64encode

from tests.support.stack import UPSTREAM_SECRET
from tests.support.wire import exchange, head


def basic(text):
    return f"Basic {b64encode(text.encode()).decode()}"


async def test_a_credential_goes_wherever_a_client_would_put_the_upstreams(start_with, upstream):
    remit, agent = await start_with("credential_header: X-Crm-Key")
    token = agent.token
    places = [
        *({"Authorization": f"{scheme} {token}"} for scheme in ("Bearer", "bearer", "token")),
        *({"Authorization": basic(halves)} for halves in (f"{token}:", f"git:{token}", f"{token}:{token}")),
        *({name: token} for name in ("X-Api-Key", "PRIVATE-TOKEN", "X-Crm-Key")),
        {"Authorization": f"Bearer {token}", "X-Api-Key": token},
    ]

    for headers in places:
        assert (await remit.stranger.get("/crm/contacts", headers=headers)).status == 200, headers
        seen = upstream.seen[-1].headers
        assert seen.getall("Authorization") == [f"Bearer {UPSTREAM_SECRET}"]
        assert not any(name in seen for name in ("X-Api-Key", "Private-Token", "X-Crm-Key"))


async def test_a_second_credential_or_one_that_would_travel_on_is_refused(remit, agent, upstream):
    other = await remit.admin.agent()

    for path, headers in [
        ("/crm/contacts", {"Authorization": f"Bearer {other.token}"}),
        ("/crm/contacts", {"X-Api-Key": "something else"}),
        ("/crm/contacts", {"User-Agent": f"bot {agent.token}"}),
        (f"/crm/contacts?key={agent.token}", {}),
        ("/crm/contacts?access_token=anything", {}),
        ("/_remit/whoami", {"X-Api-Key": other.token}),
    ]:
        assert (await agent.get(path, headers=headers)).refusal == (400, "ambiguous_request"), (path, headers)
    assert upstream.seen == []


async def test_anyone_without_a_genuine_secret_gets_one_answer_and_changes_nothing(remit, agent, upstream):
    near_miss = agent.token[:-1] + ("a" if agent.token[-1] != "a" else "b")
    shown = ["", "Bearer", "Bearer \xff", "Basic !!", "Basic \xe9", "Basic /w==", basic("a:b"), f"Bearer {near_miss}"]
    shown += [f"Bearer {remit.admin.token}", f"Bearer {agent.credential['prefix']}"]
    lines = ["GET /crm/contacts", "GET /crm/export", "GET /crm/../x", "GET /nowhere", "GET /_remit/whoami"]
    lines += [f"GET /crm/contacts?access_token={agent.token}"]
    records = await remit.sql("SELECT id FROM trail ORDER BY id")

    answers = set()
    for line in lines:
        for headers in [(), *((f"Authorization: {value}",) for value in shown)]:
            reply = await exchange(remit.agents_url, head(line, *headers))
            del reply.headers["Date"]
            answers.add((reply.refusal, reply.phrase, tuple(reply.headers.items()), reply.body))

    ((refusal, _, headers, _),) = answers
    assert refusal == (401, "unauthenticated")
    assert ("WWW-Authenticate", 'Basic realm="Remit"') in headers
    assert (await remit.sql("SELECT id FROM trail ORDER BY id"), upstream.seen) == (records, [])
    assert (await agent.get("/crm/contacts")).status == 200
