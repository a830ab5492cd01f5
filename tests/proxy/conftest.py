import logging

import pytest

from tests.support.stack import CRM
from tests.support.wire import RawUpstream


@pytest.fixture(autouse=True)
def nothing_escapes_a_handler(caplog):
    """aiohttp logs what a handler raises, even when it is too late to answer 500."""
    yield
    logged = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert [record.exc_info or record.getMessage() for record in logged] == []


@pytest.fixture
def start_with(start_remit, upstream):
    """A gateway and its agent, on the sample catalogue with more settings for its upstream or for the file."""

    async def start(*settings, url=upstream.url, top=""):
        added = "".join(f"    {setting}\n" for setting in settings)
        remit = await start_remit(top + CRM.replace("UPSTREAM", url) + added)
        return remit, await remit.admin.agent()

    return start


@pytest.fixture
async def raw():
    async with RawUpstream.started() as started:
        yield started


@pytest.fixture
async def before_raw(start_with, raw):
    """A gateway in front of the raw upstream, and its agent."""
    return await start_with(url=raw.url)
