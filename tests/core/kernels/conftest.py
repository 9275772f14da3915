import threading

import pytest

from qcore.kernels import cache, jit


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """An empty cache, in a process that has not yet given its one warning."""
    monkeypatch.setenv("GRIDQ_CACHE", str(tmp_path))
    monkeypatch.setattr(jit, "_warned", threading.Event())
    return cache.get_cache_directory()
