"""The official suite's checks that the fixture server passes are passed through the gateway too."""

import mcp
import pytest

from gateway import app
from tests.mcp_peers import catalogues, conformance
from tests.mcp_peers.conformance import LEGACY, MODERN, passed
from tests.mcp_peers.shim import with_bearer

SAMPLING = "An upstream may not drive the agent's model."
ROOTS = "An upstream may not learn of the agent's files."
SUBSCRIPTIONS = "No stream stays open outside a call that the gate has judged."
NO_DELETE = "DELETE is answered 405: a session's id is stateless and grants nothing, so there is nothing to end."
NO_STREAM = "A reply with nothing before its answer is plain JSON. The suite allows that, but gives no pass for it."

NOT_PASSED_ON_PURPOSE = {
    LEGACY: {
        "tools-call-sampling": SAMPLING,
        "resources-subscribe": SUBSCRIPTIONS,
        "resources-unsubscribe": SUBSCRIPTIONS,
        "server-session-delete-accepted": NO_DELETE,
        "server-session-terminated-returns-404": NO_DELETE,
        "server-sse-streams-functional": NO_STREAM,
    },
    MODERN: {
        "sep-2322-sampling-incomplete": SAMPLING,
        "sep-2322-sampling-complete": SAMPLING,
        "sep-2322-respect-client-capabilities": SAMPLING,
        "sep-2322-multiple-inputs-incomplete": f"{SAMPLING} {ROOTS}",
        "sep-2322-multiple-inputs-complete": f"{SAMPLING} {ROOTS}",
        "sep-2322-list-roots-incomplete": ROOTS,
        "sep-2322-list-roots-complete": ROOTS,
        "sep-2575-server-sends-subscription-ack": SUBSCRIPTIONS,
        "sep-2575-server-tags-subscription-id": SUBSCRIPTIONS,
        "sep-2575-server-honors-notification-filter": SUBSCRIPTIONS,
        "sep-2575-server-sends-tools-list-changed-on-subscription": SUBSCRIPTIONS,
        "sep-2575-server-sends-prompts-list-changed-on-subscription": SUBSCRIPTIONS,
    },
}

# The scenarios for tasks call these. The fixture lacks them, but an undeclared call would quarantine the agent.
ABSENT_TOOLS = (
    "confirm_delete",
    "failing_job",
    "greet",
    "multi_input",
    "protocol_error_job",
    "slow_compute",
    "test_tool_with_task",
)
RERUNS = 3


@pytest.fixture(scope="module")
def direct_runs():
    return {}


@pytest.fixture
async def directly(direct_runs, fixture_urls, era):
    """What the fixture passes with nothing in front of it."""
    if era not in direct_runs:
        url, listed = fixture_urls["http-modern"], NOT_PASSED_ON_PURPOSE[era].keys()
        checks = await conformance.run(url, era)
        checks = await rerun(url, era, checks, {key for key in checks if key[1] in listed})
        direct_runs[era] = passed(checks)
    return direct_runs[era]


@pytest.fixture
async def gateway_url(start_remit, fixture_urls, way, monkeypatch):
    monkeypatch.setattr(app, "DRAIN_SECONDS", 0.1)  # the suite walks away from a question, whose call stays open
    upstreams = {"fixture": {"mcp": fixture_urls[way], "tools": await everything_offered(fixture_urls[way])}}
    remit = await start_remit(catalogues.as_text(upstreams))
    agent = await catalogues.agent_for(remit.admin, upstreams)
    async with with_bearer(f"{remit.agents_url}/mcp/fixture", agent.token) as url:
        async with mcp.Client(url) as warming_up:
            await warming_up.list_prompts()
            await warming_up.call_tool("add", {"a": 1, "b": 2})
        yield url
    assert (await remit.admin.get("/decisions?verdict=quarantine")).ok()["items"] == []


async def everything_offered(url):
    async with mcp.Client(url) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
        uris = [str(resource.uri) for resource in (await client.list_resources()).resources]
        uris += [each.uri_template for each in (await client.list_resource_templates()).resource_templates]
    return (
        {name: {"effect": "read"} for name in (*tools, *ABSENT_TOOLS)}
        | {name: {"prompt": name} for name in prompts}
        | {"resources": {"uri": uris}}
    )


async def rerun(url, era, checks, expected):
    """Some checks allow only 500 ms, which a busy machine can miss. A scenario's last run stands whole."""
    for _ in range(RERUNS):
        for scenario in sorted({scenario for scenario, _ in expected - passed(checks)}):
            others = {key: check for key, check in checks.items() if key[0] != scenario}
            checks = others | await conformance.run(url, era, scenario)
    return checks


@pytest.mark.parametrize("way", ["http-legacy", "http-modern"])
@pytest.mark.parametrize("era", [LEGACY, MODERN])
async def test_what_passes_directly_passes_through_but_for_what_is_listed(directly, gateway_url, era, way):
    listed = NOT_PASSED_ON_PURPOSE[era].keys()
    excused = {key for key in directly if key[1] in listed}
    assert {check for _, check in excused} == listed
    expected = directly - excused
    if (era, way) == (MODERN, "http-legacy"):  # these need a server that answers `input_required` itself
        expected = {key for key in expected if not key[0].startswith("input-required-result-")}

    checks = await rerun(gateway_url, era, await conformance.run(gateway_url, era), expected)

    print(f"{len(directly)} checks pass directly, and {len(directly & passed(checks))} of them through the gateway.")
    assert {key: checks.get(key) for key in expected - passed(checks)} == {}
    assert excused & passed(checks) == set()
