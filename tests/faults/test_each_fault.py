"""A short run with each fault once. How soon service resumes is for `make soak` to judge; here it only has to."""

import math

import pytest

from tests.faults.calls import MIXED
from tests.faults.faults import KINDS
from tests.faults.humans import NARROWINGS
from tests.faults.run import Run
from tests.faults.summary import summary


async def test_the_promises_hold_through_each_fault():
    async with Run.staged(seed=1, connections=16, rate=150) as run:
        await run.inject(KINDS, faults=len(KINDS), calls=1000, longest=1.5)
        await run.check(resume_seconds=math.inf)
        assert not run.findings, summary(run)

        def every(query):
            return {value for (value,) in run.ledger.query(query)}

        # Finding nothing counts only if there was something to judge.
        assert every("SELECT kind FROM Recovery") == set(KINDS) - set(run.left_out)
        assert every("SELECT kind FROM Narrowing") == set(NARROWINGS)
        assert every("SELECT kind FROM Call JOIN Arrival USING (mark)") == {*MIXED, "refund"} - {"trespass"}
        assert every("SELECT result FROM Call") >= {"cannot_decide", "outcome_unknown", "approval_required"}
        assert every("SELECT decision FROM Unforwarded JOIN Allow ON id = decision")

    for kind, why in run.left_out.items():
        pytest.skip(f"All held, but {kind} was left out, since {why}.")
