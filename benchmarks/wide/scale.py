"""The same calls with more of something: agents, tools, records or organizations. And with one agent only."""

import asyncio
from dataclasses import replace

import aiohttp

from benchmarks import long_trail, trail_sizes
from benchmarks.wide.stage import staged
from benchmarks.wide.turns import GET, compare, rate
from benchmarks.wide.variety import TOOL_LIST

MUST_KEEP = 0.9
ORGANIZATIONS = 100


def more_agents(options):
    with staged() as few, staged() as many:
        for stage, agents in ((few, options.agents), (many, 10 * options.agents)):
            stage.add_crm(size=options.tools)
            stage.start(agents)
            _call_once_each(stage)
        a_tenth = many.listing("a-tenth", many.credentials["default"][::10])
        before, title = rate(options, few), f"{10 * options.agents:,} agents, beside {options.agents:,}"
        as_many = rate(options, many, credentials=a_tenth)
        return [
            compare(options, "more-agents", f"{title}; as many call", "/s", before, as_many, must=MUST_KEEP),
            compare(options, "more-agents-calling", f"{title}; all call", "/s", before, rate(options, many)),
        ]


def more_tools(options):
    with staged() as few, staged() as many:
        for stage, tools in ((few, options.tools), (many, 10 * options.tools)):
            stage.add_crm(size=tools)
            stage.start(options.agents)
        title = f"{10 * options.tools:,} tools, beside {options.tools:,}"
        calls, lists = ([rate(options, stage, work) for stage in (few, many)] for work in (GET, TOOL_LIST))
        return [
            compare(options, "more-tools", title, "/s", *calls, must=MUST_KEEP),
            compare(options, "more-tools-listed", f"{title}; tools/list", "/s", *lists),
        ]


def longer_trail(options):
    async def fill(stage, records):
        await long_trail.fill(stage, records)
        owner = await long_trail.as_owner(stage)
        await long_trail.until_sealed(owner)
        await owner.execute("CHECKPOINT")  # or the filling's writes would fall in a turn
        await owner.close()

    async def fill_both():
        await asyncio.gather(fill(short, options.records), fill(long, 10 * options.records))

    with staged() as short, staged() as long:
        for stage in (short, long):
            stage.add_crm(size=long_trail.TOOLS)
            stage.start(long_trail.AGENTS)
        asyncio.run(fill_both())
        title = f"A trail of {10 * options.records:,} records, beside {options.records:,}"
        return [
            compare(options, "longer-trail", title, "/s", rate(options, short), rate(options, long), must=MUST_KEEP)
        ]


def hot_agent(options):
    with staged() as stage:
        url = stage.add_crm()
        stage.add("limited", {"get_contact": {"route": "GET /contacts/{id}", "limit": "100000/second"}}, url=url)
        stage.start(options.agents)
        one = stage.listing("one", stage.credentials["default"][:1])

        def row(name, title, work):
            title = f"{title}, beside {options.agents:,} agents"
            return compare(
                options, name, title, "/s", rate(options, stage, work), rate(options, stage, work, credentials=one)
            )

        return [
            row("hot-agent", "One agent", GET),
            row("hot-agent-limited", "One agent, on a tool with a limit", replace(GET, path="/limited/contacts/7")),
        ]


def organizations(options):
    """As many agents either way. Calls of different organizations share no commit."""
    with staged() as stage:
        url = stage.add_crm()
        names = [f"tenant-{number}" for number in range(ORGANIZATIONS)]
        for name in names:
            stage.add_crm(name, name, url)
        stage.start(options.agents, **dict.fromkeys(names, max(1, options.agents // ORGANIZATIONS)))
        calls = ([f"{each} /{name}/contacts/7" for each in stage.credentials[name]] for name in names)
        mixed = stage.listing("mixed", [call for one_of_each in zip(*calls, strict=True) for call in one_of_each])
        title = f"{ORGANIZATIONS} organizations, beside one"
        return [
            compare(
                options, "organizations", title, "/s", rate(options, stage), rate(options, stage, credentials=mixed)
            )
        ]


def _call_once_each(stage):
    """One turn is too short to warm up for so many."""

    async def call():
        async with aiohttp.ClientSession() as http:
            await trail_sizes.call(http, stage, stage.credentials["default"])

    asyncio.run(call())
