"""An auditor at the command line, and a superuser who means harm."""

import asyncio
import json
import secrets

from typer.testing import CliRunner

from gateway.cli import app
from gateway.control.sealing import Sealer
from gateway.core.seals import documents
from tests.support.processes import Host


class Audit:
    def __init__(self, remit, folder):
        self.remit, self.folder = remit, folder
        self.sealer = Sealer(remit.gateway.database, remit.gateway.settings)

    async def run(self, *arguments, status=0, token=None):
        """`remit trail …`, in a thread."""
        environment = {"REMIT_URL": self.remit.admin_url, "REMIT_TOKEN": token or self.remit.admin.token}
        line = ["trail", *map(str, arguments)]
        result = await asyncio.to_thread(CliRunner().invoke, app, line, env=environment, catch_exceptions=False)
        assert status in (result.exit_code, None), result.output
        return result

    async def on_host(self, *arguments, status=0):
        """In a process, since the host's commands handle signals."""
        file = self.folder / "host.yaml"
        file.write_text(f"database_url: '{self.remit.database_url}'\n")
        async with Host.opened(self.folder) as host:
            process = await host.run("trail", *map(str, arguments), "--config", str(file))
            assert process.status == status and "Traceback" not in process.err, process.err
            return process.out + process.err

    async def export(self, *options):
        return (await self.run("export", *options)).stdout_bytes.splitlines()

    def saved(self, lines):
        file = self.folder / f"{secrets.token_hex(4)}.jsonl"
        file.write_bytes(b"".join(line + b"\n" for line in lines))
        return file

    async def verify(self, *arguments):
        result = await self.run("verify", "--json", *arguments, status=None)
        assert result.stdout, result.output
        report = json.loads(result.stdout)
        assert result.exit_code == (1 if report["problems"] else 0)
        assert report["intact"] == (not report["problems"])
        return report

    async def places(self, *options):
        """(kind, seal, record) of each problem, which must be the same live and from a file."""
        live = places_in(await self.verify(*options))
        assert places_in(await self.verify(self.saved(await self.export(*options)))) == live
        return live

    async def write(self, count=1, at="clock_timestamp()"):
        """Events, committed together, and then sealed. Gives their ids in order, and the number of the first's seal."""
        written = await self.remit.sql(f"""
            INSERT INTO trail (organization_id, id, at, kind, reason, detail)
            SELECT o.id, new_id(at), at, 'event', 'noted', '{{"by":{{"kind":"host"}}}}'
            FROM organizations o, (SELECT {at} AS at FROM generate_series(1, {count})) times WHERE o.name = 'default'
            RETURNING id::text, seq, organization_id
        """)
        while not await self.sealer.seal_pending(written[0]["organization_id"]):
            pass
        query = "SELECT min(number) FROM seals WHERE last_seq >= $1 AND organization_id = $2"
        ((number,),) = await self.remit.sql(query, written[0]["seq"], written[0]["organization_id"])
        return [row["id"] for row in written], number

    async def tamper(self, statements):
        """With the triggers off."""
        async with self.remit.as_owner() as superuser:
            await superuser.execute(f"SET session_replication_role = replica; {statements}")

    async def seals(self):
        rows = await self.remit.sql("SELECT line FROM seals ORDER BY number")
        return [documents.read(documents.Seal, line.encode()) for (line,) in rows]


def places_in(report):
    return [(problem["kind"], problem["seal"], problem["record"]) for problem in report["problems"]]


def records_in(lines):
    return [line for line in map(json.loads, lines) if line["type"] == "record"]
