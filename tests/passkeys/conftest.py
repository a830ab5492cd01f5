import pytest

from tests.support.authenticator import Passkey


@pytest.fixture
async def passkey(remit):
    """The admin's."""
    return await Passkey.enrolled(remit.admin)
