"""The rules and the dashboard in `config/`, against a real Prometheus that scrapes two workers."""

import asyncio
import json
import os
import re
import signal

import yaml

from gateway import metrics
from gateway.assets import CONFIG
from tests.support.clients import eventually
from tests.support.postgres import connected
from tests.support.processes import PATIENCE, Host, until
from tests.support.prometheus import SAMPLES, Prometheus, promtool
from tests.support.stack import CRM

RULES = [rule for group in yaml.safe_load((SAMPLES / "alerts.yml").read_text())["groups"] for rule in group["rules"]]
DASHBOARD = json.loads((CONFIG / "grafana/remit.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", ())]
VARIABLES = {"$__rate_interval": "1m", "$instance": ".*", "$organization": ".*"}
SUFFIXES = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}
ONCE = {"Connection": "close"}  # each new connection is dealt to a worker afresh
IN_THE_TRAIL = """
    SELECT coalesce(detail #>> '{call,upstream}', ''), coalesce(tool, ''), verdict, reason, count(*)
    FROM remit.trail WHERE kind = 'decision' GROUP BY 1, 2, 3, 4
"""


def test_promtool_accepts_the_settings_and_the_rules_pass_their_tests():
    promtool("check", "config", SAMPLES / "prometheus.yml")
    promtool("test", "rules", SAMPLES / "alerts_test.yml")


def test_every_alert_has_a_rule_test_and_links_to_its_entry_in_the_runbook():
    alerts = [rule["alert"] for rule in RULES]

    assert re.findall(r"^## (\w+)$", (CONFIG.parent / "docs/runbook.md").read_text(), re.MULTILINE) == alerts
    assert re.findall(r'alertname="(\w+)"', (SAMPLES / "alerts_test.yml").read_text()) == alerts
    assert [rule["annotations"]["runbook"] for rule in RULES] == [f"docs/runbook.md#{name.lower()}" for name in alerts]


def test_every_metric_that_the_dashboard_and_the_rules_name_exists():
    served = {family.name + suffix for family in metrics.REGISTRY.collect() for suffix in SUFFIXES[family.type]}

    named = set(re.findall(r"\bremit_\w+", json.dumps([RULES, DASHBOARD])))

    assert "remit_decisions_total" in named
    assert named - served == set()


async def work(agent):
    calls = [("GET", "/crm/contacts/7")] * 30 + [("DELETE", "/crm/contacts/7"), ("GET", "/nowhere")] * 5
    await asyncio.gather(*(agent.request(*call, headers=ONCE) for call in calls))
    (await agent.get("/_remit/whoami")).ok()  # which is no decision
    return len(calls)


async def totals_become_the_trails(prometheus, database_url, decisions):
    async with connected(database_url) as owner:
        recorded = {tuple(row)[:4]: row["count"] for row in await owner.fetch(IN_THE_TRAIL)}
    assert sum(recorded.values()) == decisions

    async def agree():
        names, found = ("upstream", "tool", "verdict", "reason"), await prometheus.query("remit_decisions_total")
        return {tuple(labels.get(name, "") for name in names): value for labels, value in found} == recorded

    await eventually(agree, PATIENCE)


async def test_prometheus_has_the_trails_totals_across_a_workers_death_and_runs_every_query(
    tmp_path, database_url, upstream
):
    async with Host.opened(tmp_path) as host:
        host.write(CRM.replace("UPSTREAM", upstream.url), database_url)
        token = await host.found()
        serving = await host.serve("--workers", "2")
        agent = await serving.person(token).agent()
        async with Prometheus.scraping(serving.monitoring.base_url, tmp_path / "prometheus") as prometheus:
            decisions = await work(agent)
            await totals_become_the_trails(prometheus, database_url, decisions)

            os.kill(serving.process.events("worker_started")[0]["pid"], signal.SIGKILL)
            await until(lambda: len(serving.process.events("worker_started")) == 3)
            decisions += await work(agent)
            await totals_become_the_trails(prometheus, database_url, decisions)

            assert await prometheus.query(f"remit_batch_size_sum >= {decisions}")
            assert await prometheus.query('remit_database_busy_seconds_total{pool="calls"} > 0')
            for query in QUERIES:
                await prometheus.query(re.sub(r"\$[a-z_]+", lambda variable: VARIABLES[variable[0]], query))
            (group,) = (await prometheus.get("rules"))["groups"]
            assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)

        scrape = await serving.monitoring.get("/metrics", headers={"Accept-Encoding": "identity"})
        promtool("check", "metrics", stdin=scrape.body.decode())
