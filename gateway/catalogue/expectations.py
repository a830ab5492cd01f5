"""What the file says is ordinary: the thresholds under `signals:`, and the tools' schedules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator, Field

from gateway.catalogue.values import Seconds
from gateway.catalogue.yaml_file import FileSection
from gateway.core.schedule import Schedule, parse_schedule

ScheduleText = Annotated[str, Field(max_length=200), AfterValidator(lambda text: str(parse_schedule(text)))]
# A window keeps this many times for each agent, so the limit bounds memory too.
_Count = Annotated[int, Field(ge=1, le=100_000)]


class Thresholds(FileSection, frozen=True):
    volume_spike: _Count = 120
    resource_sweep: _Count = 100
    irreversible_burst: _Count = 5
    baseline_factor: Annotated[float, Field(gt=1, le=1000)] = 5
    baseline_floor: _Count = 30
    baseline_history: Annotated[Seconds, Field(ge=3600, le=28 * 86400)] = 86400


@dataclass(frozen=True, slots=True)
class Expectations:
    thresholds: Thresholds = field(default_factory=Thresholds)
    schedules: Mapping[str, Schedule] = field(default_factory=dict)  # by the tool's full name
