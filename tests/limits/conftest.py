import pytest

from gateway import metrics
from gateway.limits import door
from tests.proxy.conftest import nothing_escapes_a_handler

__all__ = ["nothing_escapes_a_handler"]


@pytest.fixture
def quick_sweeps(monkeypatch):
    """Ask for it before the gateway. A limit of ten seconds then takes a fifth of one."""
    monkeypatch.setattr(door, "SWEEP_SECONDS", 0.02)


@pytest.fixture
def counted():
    """By how much a series has risen during the test."""

    def values():
        samples = [sample for counter in (metrics.shed, metrics.dropped) for sample in counter.collect()[0].samples]
        return {value: sample.value for sample in samples for value in sample.labels.values()}

    before = values()
    return lambda label: values()[label] - before[label]
