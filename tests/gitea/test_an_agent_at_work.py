"""An agent works on a real Gitea and never holds its token."""

import re


async def titles(boss, repository):
    return [issue["title"] for issue in (await boss.get(f"{repository}/issues")).ok()]


async def test_it_pages_through_issues_by_link_without_leaving_the_gateway(remit, gitea, boss, agent, repository):
    for number in range(5):
        (await boss.post(f"{repository}/issues", {"title": f"issue {number}"})).ok()

    pages, url = [], f"{remit.agents_url}/gitea{repository}/issues?limit=2"
    while url:
        assert url.startswith(f"{remit.agents_url}/gitea/")
        reply = await agent.get(url.removeprefix(remit.agents_url))
        assert gitea.tokens["boss"] not in f"{reply.headers}{reply.body}"
        pages.append([issue["title"] for issue in reply.ok()])
        following = re.search(r'<([^>]*)>; rel="next"', reply.headers["Link"])
        url = following and following[1]

    assert [len(page) for page in pages] == [2, 2, 1]
    assert sorted(title for page in pages for title in page) == [f"issue {number}" for number in range(5)]


async def test_it_creates_issues_until_the_call_after_its_delegator_is_demoted(
    remit, boss, delegator, agent, repository
):
    issues = f"/gitea{repository}/issues"
    (await remit.admin.present("POST", "/roles", {"name": "reader", "permissions": ["gitea:read"]})).ok()
    created = await agent.post(issues, {"title": "before"})
    assert (created.status, created.json["user"]["login"]) == (201, "boss")

    (await remit.admin.patch(f"/users/{delegator.id}", {"role": "reader"})).ok()

    assert (await agent.post(issues, {"title": "after"})).refusal == (403, "delegator_lacks_permission")
    assert (await agent.get(issues)).status == 200
    assert await titles(boss, repository) == ["before"]


async def test_it_deletes_a_repository_only_after_a_human_approves(boss, delegator, agent, repository):
    asked = await agent.delete(f"/gitea{repository}")
    assert asked.refusal == (428, "approval_required")
    assert (await boss.get(repository)).status == 200

    await delegator.approve(asked)

    assert (await agent.delete(f"/gitea{repository}")).status == 204
    assert (await boss.get(repository)).status == 404


async def test_its_credential_is_worth_nothing_at_gitea_itself(boss, agent):
    boss.token = agent.token

    assert (await boss.get("/user")).status == 401
