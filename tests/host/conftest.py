import pytest

from tests.support.processes import Host
from tests.support.stack import CRM


@pytest.fixture
async def host(tmp_path):
    async with Host.opened(tmp_path) as host:
        yield host


@pytest.fixture
def crm(upstream):
    """The sample catalogue's text, for the recording upstream."""
    return CRM.replace("UPSTREAM", upstream.url)


@pytest.fixture
async def empty_database_url(postgres):
    async with postgres.database(template="template0") as url:
        yield url
