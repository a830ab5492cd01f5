import secrets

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


@pytest.fixture
def database_of(postgres):
    """An empty database whose owner is no superuser, as on a managed service."""

    async def make(rights):
        owner = f"owner_{secrets.token_hex(4)}"
        await postgres.execute(f"CREATE ROLE {owner} LOGIN {rights}")
        return postgres.database(template="template0", owner=owner)

    return make
