"""Reading the counts of refusals that repeat a decision."""

from collections import Counter

import msgspec

from gateway.core.explanation import Repeated
from gateway.core.model import Repeats

# Those of the decision `it`. A decision is repeated only within its minute.
OF_DECISION = """
    CASE WHEN it.verdict = 'deny' THEN ARRAY(
        SELECT detail::text FROM trail
        WHERE kind = 'repeats' AND agent_id = it.agent_id AND reason = it.reason
          AND id > first_id(it.at - interval '2 minutes') AND id < first_id(it.at + interval '2 minutes')
          AND detail ->> 'decision_id' = it.id::text
    ) END
"""

read = msgspec.json.Decoder(Repeats).decode


def summed(details: list[str] | None) -> Repeated | None:
    if not details:
        return None
    counts = [read(detail) for detail in details]
    return Repeated(
        sum(count.calls for count in counts),
        min(count.first_at for count in counts),
        max(count.last_at for count in counts),
        dict(sum((Counter(count.credentials) for count in counts), Counter[str]())),
        dict(sum((Counter(count.sources) for count in counts), Counter[str]())),
    )
