"""Holds the trail against what was counted."""

import asyncio

from benchmarks import long_trail

_SINCE = """
    SELECT verdict, count(*) FILTER (WHERE kind = 'decision') AS decisions, max(seq) AS newest FROM trail
    WHERE organization_id = (SELECT id FROM organizations) AND seq > $1 GROUP BY verdict
"""


class Audit:
    def __init__(self, database_url):
        self.database_url = database_url
        self.counted = self.recorded = self._most_in_flight = 0
        self._seq = 0
        self._new_decisions()

    def expect(self, verdict, replies, in_flight):
        """Since the last look: a decision for each reply, and no others but for calls that were cut off in flight."""
        found = self._new_decisions()
        self.counted += replies
        self.recorded += sum(found.values())
        self._most_in_flight += in_flight  # summed, because such a call can be recorded in a later turn
        if found.get(verdict, 0) < replies:
            raise SystemExit(f"The trail is short: {replies:,} replies of '{verdict}', and it gained {found}.")
        if self.recorded > self.counted + self._most_in_flight:
            raise SystemExit(f"The trail holds {self.recorded:,} decisions for only {self.counted:,} replies.")

    def __str__(self):
        return f"{self.counted:,} calls were counted. The trail holds {self.recorded:,}, with those cut off in flight."

    def _new_decisions(self):
        async def ask():
            owner = await long_trail.as_owner(self)
            try:
                return await owner.fetch(_SINCE, self._seq)
            finally:
                await owner.close()

        rows = asyncio.run(ask())
        self._seq = max((row["newest"] for row in rows), default=self._seq)
        return {row["verdict"]: row["decisions"] for row in rows if row["decisions"]}
