from random import Random
from types import SimpleNamespace

import pytest

from gridq.session import session, solutions


@pytest.fixture(autouse=True)
def use_manual_clock(request):
    """Give page tests the manual clock, so that none depends on the machine's speed."""
    if request.path.parent.name in ("session", "sharing", "ui"):
        request.getfixturevalue("clock")


@pytest.fixture(autouse=True)
def clear_solution_cache():
    """Clear the weak cache, since an earlier test's sessions may not have been garbage-collected."""
    solutions._solution_cache.clear()


@pytest.fixture(autouse=True)
def use_repeatable_seeds(monkeypatch):
    """Draw each session's default seed from a seeded generator."""
    monkeypatch.setattr(session, "secrets", SimpleNamespace(randbelow=Random(0).randrange))
