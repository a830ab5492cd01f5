"""Why a person's request was not carried out."""

from collections.abc import Iterator
from contextlib import contextmanager


class Declined(Exception):
    """`reason` is a stable code; `error` says what is wrong and how to mend it."""

    def __init__(self, reason: str, error: str) -> None:
        super().__init__(error)
        self.reason = reason
        self.error = error


class Unauthenticated(Declined):
    pass


class Forbidden(Declined):
    pass


class NotFound(Declined):
    """Also for what exists but is someone else's, so that the two cannot be told apart."""

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no such {what}.")


class Conflict(Declined):
    pass


class Invalid(Declined):
    pass


class Throttled(Declined):
    pass


class Unconfirmed(Declined):
    def __init__(self) -> None:
        super().__init__(
            "applied_unconfirmed",
            "Applied, but unconfirmed: the database is stalled, and a call decided before this change could "
            "still be let through. Repeat the request until it succeeds.",
        )


@contextmanager
def naming(agent_key: str) -> Iterator[None]:
    """In a change to several agents, says which one a refusal is about."""
    try:
        yield
    except Declined as declined:
        declined.error = f"{agent_key}: {declined.error}"
        raise
