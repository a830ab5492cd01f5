import pytest

from tests.support.clients import DELEGATION


@pytest.fixture
async def owner(remit):
    return await remit.admin.add_person(*DELEGATION)


@pytest.fixture
async def operator(remit):
    """One whose role covers the owner's."""
    return await remit.admin.add_person("workloads:manage", *DELEGATION)


@pytest.fixture
async def owned(owner):
    """The owner's agent."""
    return await owner.agent()
