import pytest

from tests.support.seals import Audit


@pytest.fixture
def audit(remit, tmp_path):
    return Audit(remit, tmp_path)
