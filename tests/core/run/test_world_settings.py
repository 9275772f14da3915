"""`slip` and `step_reward` as settings that override the world's."""

from dataclasses import replace

import numpy as np
import pytest

from qcore import InputError, Run, load_world, sweep, sweep_setting

BOOK = load_world("book")


def test_keywords_override_the_world():
    run = Run(BOOK, slip=0, step_reward=-0.5)
    assert run.world == replace(BOOK, slip=0, step_reward=-0.5)
    assert (run.slip, run.step_reward) == (0, -0.5)
    assert Run(BOOK, slip=None).world is BOOK


def test_a_drag_logs_one_change_and_replays():
    run = Run(BOOK)
    run.advance(50)
    run.world = replace(BOOK, max_steps=40)
    for slip in 0.3, 0.4, 0.5:
        run.slip = slip
    assert [change.value.slip for change in run.changes] == [BOOK.slip, 0.5]
    run.advance(50)
    expected = run.q
    run.rewind(10)
    assert run.slip == BOOK.slip
    run.advance(90)
    np.testing.assert_array_equal(run.q, expected)


@pytest.mark.parametrize(("name", "value"), [("slip", 1.5), ("slip", "a"), ("step_reward", float("nan"))])
def test_invalid_value(name, value):
    with pytest.raises(InputError, match=name):
        Run(BOOK, **{name: value})


def test_sweep_setting_varies_the_world():
    results = sweep_setting(BOOK, "step_reward", [-1, 0], 2, 5, slip=0.5)
    for value, result in results.items():
        expected = sweep(replace(BOOK, step_reward=value, slip=0.5), 2, 5)
        np.testing.assert_array_equal(result.returns, expected.returns)


def test_sweep_overrides_apply_to_later_worlds():
    changes = [(5, "world", replace(BOOK, max_steps=9)), (8, "step_reward", -1)]
    result = sweep(BOOK, 1, steps=10, slip=0.5, changes=changes)
    expected = replace(BOOK, max_steps=9, slip=0.5)
    assert result.changes == ((5, "world", expected), (8, "world", replace(expected, step_reward=-1)))
