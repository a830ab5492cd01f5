"""Times reading on two gateways in turns, one with ten times the other's trail. Then memory, and bytes for each call.

`python -m benchmarks.trail [RECORDS]` sets the size of the smaller trail.
"""

import asyncio
import json
import statistics
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import aiohttp
from rich.console import Console
from rich.table import Table

from benchmarks import long_trail, rig, trail_sizes
from benchmarks.long_trail import AGENTS, BUSY_AGENTS, RARE_AGENTS, REFUSED_TOOL, TOOLS

TURNS, SIGNAL_TURNS = 31, 5
SPIKE = 120  # calls
OWNERS = {
    "busy": range(101, 300, 2),
    "rare": range(BUSY_AGENTS, BUSY_AGENTS + RARE_AGENTS),
    "idle": range(BUSY_AGENTS + RARE_AGENTS, AGENTS),
}
SEARCH = "/api/v1/decisions"
# Who asks, for what, and whether it must find something. Agent 0 is the busiest, and so is its tool 0.
READS = {
    "Search, no filter": ("admin", SEARCH, True),
    "By a busy agent": ("admin", f"{SEARCH}?agent=agent-0", True),
    "By a rare agent": ("admin", f"{SEARCH}?agent=agent-{BUSY_AGENTS}", True),
    "By a busy tool": ("admin", f"{SEARCH}?tool=crm_get_thing_0", True),
    "By an unused tool": ("admin", f"{SEARCH}?tool=crm_update_contact", False),
    "Allowed": ("admin", f"{SEARCH}?verdict=allow", True),
    "Denied": ("admin", f"{SEARCH}?verdict=deny", True),
    "By a verdict never given": ("admin", f"{SEARCH}?verdict=revoke", False),
    "One day, long ago": ("admin", SEARCH + "?since={day:%F}T00:00:00&until={day:%F}T23:59:59", True),
    "An owner of 100 agents": ("busy", SEARCH, True),
    "An owner of rare agents": ("rare", SEARCH, True),
    "An owner of idle agents": ("idle", SEARCH, False),
    "Agent and tool": ("admin", f"{SEARCH}?agent=agent-0&tool=crm_get_thing_7", True),
    "Agent and tool, no match": ("admin", f"{SEARCH}?agent=agent-1&tool=crm_get_thing_0", False),
    "Agent and verdict, no match": ("admin", f"{SEARCH}?agent=agent-1&verdict=deny", False),
    "Tool and denied, no match": ("admin", f"{SEARCH}?tool=crm_get_thing_8&verdict=deny", False),
    "Tool and allowed, no match": ("admin", f"{SEARCH}?tool={REFUSED_TOOL}&verdict=allow", False),
    "Owner and tool, no match": ("busy", f"{SEARCH}?tool=crm_get_thing_0", False),
    "Events": ("admin", "/api/v1/events", True),
    "One decision": ("admin", SEARCH + "/{decision}", None),
    "Its explanation": ("admin", SEARCH + "/{decision}/explanation", None),
    "An agent's page": ("admin", "/agents/agent-0", None),
    "The trail's page": ("admin", "/trail", None),
    "An agent's signals": ("admin", "/api/v1/agents/agent-0/signals", True),
    "A scrape": ("admin", "{metrics}/metrics", None),
}


@dataclass
class Gateway:
    running: rig.Rig
    http: aiohttp.ClientSession
    tokens: dict[str, str]
    cookies: dict
    names: dict
    spiked: int = 0

    async def read(self, who, path):
        url = path.format_map(self.names)
        url = self.running.admin_url + url if url.startswith("/") else url
        sign_in = {"headers": _bearing(self.tokens[who])} if "/api/" in url else {"cookies": self.cookies}
        async with self.http.get(url, allow_redirects=False, **sign_in) as reply:
            if reply.status != 200:
                raise SystemExit(f"{path} answered {reply.status}")
            return await reply.read()

    async def time_read(self, who, path, finds):
        start = time.perf_counter()
        body = await self.read(who, path)
        seconds = time.perf_counter() - start
        if finds is not None and bool(json.loads(body)["items"]) != finds:
            raise SystemExit(f"{path} found {'nothing' if finds else 'something'}")
        return seconds

    async def time_signal(self):
        """The longest wait: a first signal shows that a cycle has just ended."""
        await self._spike()
        return await self._spike()

    async def _spike(self):
        number, start = self.spiked, time.perf_counter()
        self.spiked += 1
        credential = self.running.genuine.read_text().split()[number]
        await trail_sizes.call(self.http, self.running, [credential] * SPIKE)
        while b"volume_spike" not in await self.read("admin", f"/api/v1/agents/agent-{number}/signals"):
            await asyncio.sleep(0.02)
        return time.perf_counter() - start


async def signed_in(http, running, owner):
    async def post(path, token=None, **body):
        headers = _bearing(token) if token else {}
        async with http.post(f"{running.admin_url}/api/v1{path}", json=body, headers=headers) as reply:
            reply.raise_for_status()
            return await reply.json()

    tokens = {"admin": (await post("/tokens", email=rig.ADMIN, password=rig.PASSWORD))["token"]}
    for name, numbers in OWNERS.items():
        login = {"email": f"{name}@example.com", "password": rig.PASSWORD}
        person = await post("/users", tokens["admin"], role="member", presence={"password": rig.PASSWORD}, **login)
        keys = [f"agent-{number}" for number in numbers]
        await owner.execute("UPDATE workloads SET delegator_id = $1 WHERE agent_key = ANY ($2)", person["id"], keys)
        tokens[name] = (await post("/tokens", **login))["token"]
    form = {"email": rig.ADMIN, "password": rig.PASSWORD}
    async with http.post(f"{running.admin_url}/sign-in", data=form, allow_redirects=False) as reply:
        cookies = reply.cookies
    day = long_trail.months()[0] + timedelta(days=10)
    old = "SELECT id FROM trail WHERE id > first_id($1) AND verdict = 'allow' ORDER BY organization_id, id LIMIT 1"
    names = {"day": day, "decision": await owner.fetchval(old, day), "metrics": _metrics_url(running)}
    return Gateway(running, http, tokens, cookies, names)


def _bearing(token):
    return {"Authorization": f"Bearer {token}"}


def _metrics_url(running):
    announced = next(line for line in (running.folder / "log").read_text().splitlines() if '"listening"' in line)
    return f"http://{json.loads(announced)['metrics']}"


async def in_turns(gateways, timed, count):
    turns = [[1000 * await timed(gateway) for gateway in gateways] for _ in range(count)]
    small, large = map(statistics.median, zip(*turns, strict=True))
    return f"{small:,.1f} ms", f"{large:,.1f} ms", f"{large / small:.2f}"


async def times(gateways, sizes):
    table = Table("Read", *(f"{size:,} records" for size in sizes), "Ratio", title=f"Medians of {TURNS} turns")
    signal = await in_turns(gateways, Gateway.time_signal, SIGNAL_TURNS)  # first, so that there are signals to list
    for name, (who, path, finds) in READS.items():
        table.add_row(
            name, *await in_turns(gateways, partial(Gateway.time_read, who=who, path=path, finds=finds), TURNS)
        )
    table.add_row(f"From calls to a signal, {SIGNAL_TURNS} turns", *signal)
    return table


async def measure(rigs, sizes):
    console = Console()
    with console.status("Filling"):
        await asyncio.gather(*map(long_trail.fill, rigs, sizes, strict=True))
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
        gateways, owners = [], []
        for running in rigs:
            owners.append(owner := await long_trail.as_owner(running))
            stack.push_async_callback(owner.close)
            with console.status("Sealing"):
                await long_trail.until_sealed(owner)
            gateways.append(await signed_in(http, running, owner))
        console.print(await times(gateways, sizes))
        console.print(await trail_sizes.on_disk(http, rigs[0], owners[0]))
        console.print(trail_sizes.in_memory(rigs[1], gateways[1].tokens["admin"]))


if __name__ == "__main__":
    records = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    with rig.started(AGENTS, TOOLS) as small_rig, rig.started(AGENTS, TOOLS) as large_rig:
        asyncio.run(measure([small_rig, large_rig], [records, 10 * records]))
