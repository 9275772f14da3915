import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before numpy loads, as the gridq command does


class ManualClock:
    """Advances by `advance_time`, and by 0.1 ms on each read, so that every deadline is reached."""

    def __init__(self):
        self.seconds = 1000.0

    def get_time(self):
        self.seconds += 1e-4
        return self.seconds

    def advance_time(self, seconds):
        self.seconds += seconds


@pytest.fixture
def clock(monkeypatch):
    from qcore import job

    manual = ManualClock()
    monkeypatch.setattr(job.clock, "now", manual.get_time)
    return manual


@pytest.fixture
def run_async():
    """`asyncio.run`, on a thread of its own: once started, Playwright keeps a loop running on this one."""
    with ThreadPoolExecutor(1) as thread:
        yield lambda coroutine: thread.submit(asyncio.run, coroutine).result()


@pytest.fixture(autouse=True, scope="session")
def state_directory(tmp_path_factory):
    """Redirect XDG_STATE_HOME, so that test outputs stay out of the user's record of written files."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


def pytest_terminal_summary(terminalreporter):
    """Print a warning if the browser tests were skipped."""
    skipped = [
        report for report in terminalreporter.stats.get("skipped", []) if "NO BROWSER" in str(report.longrepr)
    ]
    if skipped:
        title = f"NO BROWSER: THE PAGE WAS NOT TESTED ({len(skipped)} skipped)"
        terminalreporter.write_sep("!", title, red=True, bold=True)
