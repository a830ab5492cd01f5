"""The sample catalogue's irreversible tool, and the steps around an approval of it."""

ASKS = (428, "approval_required")
INVALID = (403, "approval_invalid")


def refund(agent, charge="ch_1", amount=5, **options):
    return agent.post("/crm/refunds", {"charge": charge, "amount": amount}, **options)


def approval_id(step_up):
    assert step_up.refusal == ASKS
    return step_up.json["approval"]["id"]


async def approved_refund(approver, agent):
    """The approval, with its token."""
    return await approver.approve(await refund(agent))


async def approve_ahead(approver, agent, resource="ch_1", tool="crm_refund"):
    return (await approver.present("POST", f"{agent.path}/approvals", {"tool": tool, "resource": resource})).ok()


async def status_of(person, approval):
    return (await person.get(f"/approvals/{approval}")).ok()["status"]


async def lapse(remit, approval):
    await remit.sql("UPDATE approvals SET expires_at = now() WHERE id = $1", approval)
