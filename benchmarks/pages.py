"""Times the pages on two gateways in turns, one with ten times the other's agents, requests and trail."""

import asyncio
import statistics
import time

import aiohttp
from rich.console import Console
from rich.table import Table

from benchmarks import rig

SIZES = (1000, 10_000)
TURNS = 31
CALLS_AN_AGENT = 5
PAGES = {
    "Inbox": "/",
    "Its poll": "/approvals/news",
    "An approval": "/approvals/{approval}",
    "Agents": "/agents",
    "Agents, searched": "/agents?search=nt-99",
    "Agents, in quarantine": "/agents?show=quarantined",
    "An agent": "/agents/agent-0",
    "Trail": "/trail",
    "Trail, one agent": "/trail?agent=agent-0",
    "Trail, an unused tool": "/trail?tool=crm_get_invoice",
    "A decision": "/trail/{approval}",
    "Actions, one agent": "/trail/actions?agent=agent-0",
    "People": "/people",
}


async def fill(http, running):
    """Every agent calls; a tenth of them ask for an approval, and another tenth get themselves quarantined."""
    turns = asyncio.Semaphore(32)

    async def call(credential, method, path, status):
        headers = {"Authorization": f"Bearer {credential}"}
        async with turns, http.request(method, f"{running.remit_url}/crm{path}", headers=headers) as reply:
            if reply.status != status:
                raise SystemExit(f"{method} {path} answered {reply.status}")
            return await reply.json()

    credentials = running.genuine.read_text().split()
    await asyncio.gather(*(call(each, "GET", "/contacts/7", 200) for each in credentials * CALLS_AN_AGENT))
    await asyncio.gather(*(call(each, "GET", "/undeclared", 403) for each in credentials[1::10]))
    asked = await asyncio.gather(*(call(each, "DELETE", "/contacts/7", 428) for each in credentials[::10]))
    return asked[0]["approval"]["id"]


async def visitor(http, running):
    """A function that gives the milliseconds that a page takes."""
    approval = await fill(http, running)
    form = {"email": rig.ADMIN, "password": rig.PASSWORD}
    async with http.post(f"{running.admin_url}/sign-in", data=form, allow_redirects=False) as reply:
        cookies = reply.cookies

    async def visit(page):
        start = time.perf_counter()
        url = running.admin_url + page.format(approval=approval)
        async with http.get(url, cookies=cookies, allow_redirects=False) as reply:
            await reply.read()
        if reply.status != 200:
            raise SystemExit(f"{page} answered {reply.status}")
        return 1000 * (time.perf_counter() - start)

    return visit


async def measure(rigs):
    table = Table("Page", *(f"{size:,} agents" for size in SIZES), "Ratio", title=f"Medians of {TURNS} turns")
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as http:
        visitors = [await visitor(http, running) for running in rigs]
        for name, page in PAGES.items():
            turns = [[await visit(page) for visit in visitors] for _ in range(TURNS)]
            small, large = map(statistics.median, zip(*turns, strict=True))
            table.add_row(name, f"{small:.1f} ms", f"{large:.1f} ms", f"{large / small:.2f}")
    return table


if __name__ == "__main__":
    with rig.started(SIZES[0], 500) as small_rig, rig.started(SIZES[1], 500) as large_rig:
        Console().print(asyncio.run(measure([small_rig, large_rig])))
