import pytest

from tests.support.scim import Directory, mapping


@pytest.fixture
async def remit(start_remit):
    remit = await start_remit(mapping())
    for name, permissions in {"writer": ["crm:*"], "reader": ["crm:read"]}.items():
        (await remit.admin.present("POST", "/roles", {"name": name, "permissions": permissions})).ok()
    return remit


@pytest.fixture
def admin(remit):
    return remit.admin


@pytest.fixture
async def directory(admin):
    return await Directory.of(admin)
