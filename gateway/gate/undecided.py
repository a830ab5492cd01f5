"""The ways in which a call can end with no decision, each as the refusal that its caller is told."""

from gateway.core.reasons import Reason, Refusal
from gateway.limits.shedding import Overloaded
from gateway.store.database import Unavailable

UNDECIDED = (Unavailable, Overloaded, Refusal)


def as_refusal(failure: Unavailable | Overloaded | Refusal) -> Refusal:
    if isinstance(failure, Unavailable):
        return Refusal(Reason.CANNOT_DECIDE)
    return failure.refusal if isinstance(failure, Overloaded) else failure
