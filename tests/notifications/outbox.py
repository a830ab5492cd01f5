"""Causing notifications, and looking at the outbox as the database's owner."""

import re

from tests.support.clients import eventually


async def ask(agent, charge="ch_1"):
    """The id of the request that a refund opens."""
    return (await agent.post("/crm/refunds", {"charge": charge})).json["approval"]["id"]


async def settled(remit):
    """Each delivery's outcome, once nothing is left to do."""

    async def look():
        return not await remit.sql("SELECT FROM outbox WHERE outcome IS NULL")

    await eventually(look)
    return sorted(row[0] for row in await remit.sql("SELECT outcome FROM outbox WHERE destination <> ''"))


async def postponed(remit, attempts=1, count=1):
    """Waits until that many deliveries have failed, and holds them until `fall_due`."""
    hold = """
        UPDATE outbox SET due_at = now() + interval '1 day'
        WHERE attempts >= $1 AND due_at NOT BETWEEN now() + interval '30 s' AND now() + interval '90 s' RETURNING id
    """

    async def look():
        return len(await remit.sql(hold, attempts)) == count

    await eventually(look)


async def fall_due(remit):
    await remit.sql("UPDATE outbox SET due_at = now() WHERE outcome IS NULL")


async def counted(remit, kind, outcome):
    series = f'remit_notifications_total{{kind="{kind}",outcome="{outcome}"}} '
    return float(re.search(re.escape(series) + r"(\S+)", await remit.metrics())[1])


def logged(caplog, event):
    return [record.fields for record in caplog.records if record.msg == event]
