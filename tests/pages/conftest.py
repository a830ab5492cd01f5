import pytest

from tests.support.browser import open_page
from tests.support.plain_mcp import fixture_url, mcp_agent  # noqa: F401
from tests.support.visitor import Visitor


@pytest.fixture
def stranger(remit):
    return Visitor(remit)


@pytest.fixture
async def visitor(remit):
    """The admin, signed in."""
    visitor = Visitor(remit)
    assert (await visitor.sign_in()).status == 303
    return visitor


@pytest.fixture
async def page():
    async with open_page() as page:
        yield page
