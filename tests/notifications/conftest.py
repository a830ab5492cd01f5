from contextlib import AsyncExitStack

import pytest

from gateway.jobs import notifier
from tests.support.webhooks import Receiver


@pytest.fixture(autouse=True)
def brisk_polling(monkeypatch):
    monkeypatch.setattr(notifier, "POLL_SECONDS", 0.03)


@pytest.fixture
async def receivers():
    async with AsyncExitStack() as started:
        yield [await started.enter_async_context(Receiver.started()) for _ in range(4)]


@pytest.fixture
def hook(receivers):
    return receivers[0]


@pytest.fixture
def other(receivers):
    return receivers[1]
