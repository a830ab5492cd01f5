import pytest

from gateway.upstream import oauth, secret_files


@pytest.fixture
def without_pauses(monkeypatch):
    monkeypatch.setattr(secret_files, "REREAD_SECONDS", 0)
    monkeypatch.setattr(oauth, "PAUSE_AFTER_FAILURE", 0)
