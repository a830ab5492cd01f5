"""What the calls in a worker hold, counted by agent and by organization, so that neither can take it all."""

import asyncio
from typing import NamedTuple
from uuid import UUID

from gateway.limits.shedding import Limit, Overloaded


class Caps(NamedTuple):
    agent: int
    organization: int
    worker: int


MOST_CALLS_OF_AN_AGENT = 1000
MEMORY = Caps(384 * 2**20, 768 * 2**20, 1024 * 2**20)
DISK = Caps(2 * 2**30, 3 * 2**30, 4 * 2**30)
UNCOUNTED = 4096  # bytes of one message; the number of calls bounds these


class _Share:
    __slots__ = ("calls", "held", "parsing", "whose")

    def __init__(self, whose: str) -> None:
        self.whose = whose
        self.calls = 0
        self.held = {Limit.MEMORY: 0, Limit.DISK: 0}
        self.parsing = asyncio.Lock()


_Owners = tuple[_Share, _Share, _Share]  # in the order of Caps


class Claim:
    """One call's part of the shares, from its authentication until its reply has been written."""

    __slots__ = ("_held", "_is_over", "owners")

    def __init__(self, owners: _Owners) -> None:
        self.owners = owners
        self._held: dict[tuple[Limit, str], int] | None = None
        self._is_over = False

    def hold(self, limit: Limit, purpose: str, size: int) -> None:
        """The call now keeps up to `size` bytes for this purpose. Raises Overloaded."""
        if size <= UNCOUNTED or self._is_over:
            return
        held = self._held = self._held or {}
        caps = MEMORY if limit is Limit.MEMORY else DISK
        # The largest call that the catalogue allows must be able to pass, if only alone.
        left_to_it = caps.agent - sum(taken for (kind, _), taken in held.items() if kind is limit)
        if (more := min(size - held.get((limit, purpose), 0), left_to_it)) <= 0:
            return
        for share, cap in zip(self.owners, caps, strict=True):
            if share.held[limit] + more > cap:
                raise Overloaded(limit, f"The calls of {share.whose} may hold {cap >> 20:,} MiB of {limit} at once.")
        for share in self.owners:
            share.held[limit] += more
        held[limit, purpose] = held.get((limit, purpose), 0) + more

    def hold_reply(self, size: int) -> None:
        """As it came, as it is passed on, and in the connection's buffer."""
        self.hold(Limit.MEMORY, "reply", 3 * size)

    def end(self) -> None:
        """In the request's own task, which goes on to write the reply."""
        agent, organization, worker = self.owners
        agent.calls -= 1
        organization.calls -= 1
        worker.calls -= 1
        self._is_over = True
        if self._held and (task := asyncio.current_task()):
            task.add_done_callback(self._release)

    def _release(self, _: object) -> None:
        for (limit, _purpose), size in (self._held or {}).items():
            for share in self.owners:
                share.held[limit] -= size


class Shares:
    def __init__(self, connections: int) -> None:
        in_all = connections * 7 // 8  # so that some connections can always be closed to make room
        of_an_organization = in_all * 3 // 4
        self._calls = Caps(min(MOST_CALLS_OF_AN_AGENT, of_an_organization // 2), of_an_organization, in_all)
        self._worker = _Share("all agents")
        self._organizations: dict[UUID, _Share] = {}
        self._agents: dict[int, _Owners] = {}  # by number, since a UUID is hashed in Python

    def admit(self, organization_id: UUID, agent_id: UUID) -> Claim:
        """The claim must be ended. Raises Overloaded."""
        owners = self._agents.get(agent_id.int) or self._first_call(organization_id, agent_id)
        agent, organization, worker = owners
        most = self._calls
        if agent.calls >= most[0] or organization.calls >= most[1] or worker.calls >= most[2]:
            share, cap = next((share, cap) for share, cap in zip(owners, most, strict=True) if share.calls >= cap)
            raise Overloaded(Limit.CALLS, f"Up to {cap:,} calls of {share.whose} may be open or waiting at once.")
        agent.calls += 1
        organization.calls += 1
        worker.calls += 1
        return Claim(owners)

    def _first_call(self, organization_id: UUID, agent_id: UUID) -> _Owners:
        organization = self._organizations.setdefault(organization_id, _Share("this organization"))
        owners = self._agents[agent_id.int] = (_Share("this agent"), organization, self._worker)
        return owners
