import pytest

from sds_actors.engines import trust


@pytest.fixture
def untried(monkeypatch):
    """Compiled code runs with no trial, as it does in a branch that its trial never reached."""
    monkeypatch.setattr(trust, "_verdict", lambda *_: None)
    monkeypatch.setattr(trust, "_passed", {})
