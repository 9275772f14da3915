import pytest
from lecture import Lecture


@pytest.fixture
def lecture(clock, run_async, caplog):
    yield Lecture(clock, run_async)
    assert not caplog.get_records("call")  # `Connection` logs exceptions instead of raising them
