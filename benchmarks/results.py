"""One line of the results: a figure of Remit's beside a baseline's, and the target for their ratio."""

from dataclasses import dataclass, field
from statistics import median


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    baseline: float | None  # None where a figure stands alone
    remit: float
    unit: str  # such as "/s", "ms" or "MiB"
    ratios: list[float]  # Remit / baseline, in each round
    must: float | None = None
    aim: float | None = None
    higher_is_better: bool = True
    figures: list[float] = field(default_factory=list)  # each round's, where a figure stands alone
    note: str = ""

    @classmethod
    def of(cls, name, title, unit, rounds, **targets):
        """From each round's pair of figures: the baseline's, then Remit's."""
        baseline, remit = (median(side) for side in zip(*rounds, strict=True))
        return cls(name, title, baseline, remit, unit, [ours / theirs for theirs, ours in rounds], **targets)

    @classmethod
    def alone(cls, name, title, unit, figures):
        return cls(name, title, None, median(figures), unit, [], figures=list(figures))

    @property
    def judged(self):
        """What the targets apply to: the median ratio or, with no ratios, Remit's own figure."""
        return median(self.ratios) if self.ratios else self.remit

    def meets(self, target):
        if target is None:
            return None
        return self.judged >= target if self.higher_is_better else self.judged <= target
