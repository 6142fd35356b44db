import pytest


@pytest.fixture
def hasty(monkeypatch):
    """For a mirror in this process."""
    monkeypatch.setattr("cluster.mirror.link.POLL_SECONDS", 0.1)
