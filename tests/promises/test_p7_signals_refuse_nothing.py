"""P7: signals never refuse anything, whether they all fire or all fail."""

import pytest

from gateway.jobs.signals.detector import Detector
from tests.support.clients import eventually
from tests.support.refunds import refund
from tests.support.signals import kinds_of, quick_cycle  # noqa: F401
from tests.support.stack import CRM

JUMPY = CRM + "signals: {volume_spike: 1, resource_sweep: 1, irreversible_burst: 1}"
VERDICTS = ["allow", "allow", "step_up", "allow", "deny", "quarantine", "deny"]


async def verdicts(remit, agent):
    replies = [await agent.get("/crm/contacts/7"), await agent.get("/crm/contacts/8"), await refund(agent)]
    await remit.admin.approve(replies[-1])
    replies += [await refund(agent), await agent.get("/crm/debug/x"), await agent.get("/crm/export")]
    replies.append(await agent.get("/crm/contacts/7"))
    return [(await remit.admin.decision(reply))["verdict"] for reply in replies]


async def test_verdicts_are_the_same_for_an_agent_with_signals(start_remit):
    remit = await start_remit(JUMPY)
    agent = await remit.admin.agent()
    await remit.admin.approve(await refund(agent, "ch_0"))
    await refund(agent, "ch_0")
    assert len(await kinds_of(remit, agent)) == 3

    assert await verdicts(remit, agent) == VERDICTS


@pytest.mark.parametrize("failure", ["tables", "job"])
async def test_verdicts_are_the_same_with_signals_failing_altogether(start_remit, monkeypatch, caplog, failure):
    remit = await start_remit(JUMPY)
    if failure == "tables":
        for table in ("signal_cursors", "signals", "activity", "networks"):
            await remit.sql(f"DROP TABLE {table}")
    else:
        monkeypatch.delattr(Detector, "observe")
    agent = await remit.admin.agent()

    async def has_failed():
        return "job_failed" in caplog.text

    await eventually(has_failed)
    assert await verdicts(remit, agent) == VERDICTS
    assert (await remit.admin.delete(agent.path)).ok()["revoked_at"]
