"""Agents at work: a fixed number of connections to each node, each making one call after another."""

import asyncio
import time

from tests.faults import wire

_PAUSE_SECONDS = 0.1  # after a call that nobody decided, as a client would back off
_CALLS_A_CONNECTION = 100  # on average


class Load:
    """`grants` are those in use, which the humans change. `rate` is the most calls a second, or None."""

    def __init__(self, calls, nodes, chance, connections, rate):
        self.grants, self.is_over = [], False
        self._calls, self._chance = calls, chance
        self._nodes = [nodes[number % len(nodes)] for number in range(connections)]
        self._seconds_a_call = connections / rate if rate else 0

    async def run(self):
        await asyncio.gather(*map(self._keep_calling, self._nodes))

    async def _keep_calling(self, node):
        chance = self._chance
        with wire.Connection(node) as connection:
            while not self.is_over:
                began, grant = time.monotonic(), chance.choice(self.grants)
                answer = await self._calls.make(connection, grant, chance.choice(grant.kinds)) if node.serving else None
                if chance.random() < 1 / _CALLS_A_CONNECTION:
                    connection.close()
                if not (answer and answer.is_decided):
                    await asyncio.sleep(_PAUSE_SECONDS)
                elif self._seconds_a_call:
                    await asyncio.sleep(max(0, began + chance.uniform(0, 2) * self._seconds_a_call - time.monotonic()))
