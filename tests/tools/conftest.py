import pytest

from minigrad.tools.capture.replay import Replay


@pytest.fixture
def replays(monkeypatch):
    """A list that grows by one at each replay."""
    count, replay = [], Replay.__call__
    monkeypatch.setattr(Replay, "__call__", lambda *args: count.append(1) or replay(*args))
    return count
