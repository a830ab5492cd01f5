"""A real Prometheus on loopback, and promtool."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

import aiohttp
import yaml
from prometheus_client.parser import text_string_to_metric_families

from gateway.assets import CONFIG
from gateway.store import conda
from tests.support import debian
from tests.support.clients import eventually
from tests.support.wire import free_port

SAMPLES = CONFIG / "prometheus"


async def measured(remit, name, **labels):
    """The sum of the series that have these labels. All gateways in one process share them."""
    samples = (one for family in text_string_to_metric_families(await remit.metrics()) for one in family.samples)
    return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())


def promtool(*arguments, stdin=None):
    done = subprocess.run([_promtool(), *arguments], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _promtool():
    # Newer releases have it in a package of its own.
    return shutil.which("promtool") or debian.unpacked("promtool", "prometheus") / "usr/bin/promtool"


class Prometheus:
    def __init__(self, http, url):
        self._http, self._url = http, url

    @classmethod
    @asynccontextmanager
    async def scraping(cls, metrics_url, folder):
        """With the sample settings and rules, but for the target and the pace."""
        with ThreadPoolExecutor(1) as thread:  # the installer runs an event loop of its own
            program = thread.submit(conda.install, "prometheus 2.*").result() / "prometheus"
        settings = yaml.safe_load((SAMPLES / "prometheus.yml").read_text())
        settings["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        settings["scrape_configs"][0]["static_configs"] = [{"targets": [metrics_url.removeprefix("http://")]}]
        shutil.copytree(SAMPLES, folder)
        (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
        address = f"127.0.0.1:{free_port()}"
        with subprocess.Popen([program, f"--web.listen-address={address}", "--log.level=warn"], cwd=folder) as server:
            try:
                async with aiohttp.ClientSession() as http:
                    self = cls(http, f"http://{address}")
                    await eventually(self._has_scraped, 120)
                    yield self
            finally:
                server.kill()

    async def get(self, path, **parameters):
        async with self._http.get(f"{self._url}/api/v1/{path}", params=parameters) as reply:
            assert reply.status == 200, (parameters, await reply.text())
            return (await reply.json())["data"]

    async def query(self, expression):
        """Each series' labels and value."""
        return [
            (one["metric"], float(one["value"][1])) for one in (await self.get("query", query=expression))["result"]
        ]

    async def _has_scraped(self):
        with suppress(aiohttp.ClientConnectionError):
            async with self._http.get(f"{self._url}/-/ready") as ready:
                return ready.status == 200 and await self.query("up == 1")
