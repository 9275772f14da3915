import io
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qcore import InputError, Run, load_world, solve
from qcore.job import finish
from qcore.run import better_order
from qcore.sheets import q_csv
from qcore.verdict import Reason, Verdict, judging_run

BOOK = load_world("book")
EXACT = solve(BOOK)
EXPORTED_CSV = q_csv(Run(BOOK, q=EXACT.q))


FRAME = pd.DataFrame(EXACT.q.reshape(12, 4))
LABELED_FRAME = FRAME.set_axis(["Up", "Right", "Down", "Left"], axis=1)[["Left", "Down", "Up", "Right"]]


def encode_text(header, delimiter=" "):
    np.savetxt(file := io.BytesIO(), LABELED_FRAME, header=header, delimiter=delimiter, encoding="utf-8")
    return file.getvalue()


def encode_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "table",
    [
        EXACT.q,
        np.nan_to_num(EXACT.q).reshape(12, 4).tolist(),
        encode_npy(EXACT.q),
        EXPORTED_CSV.encode(),
        EXPORTED_CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
        "\n".join(" ".join(map(repr, row)) for row in EXACT.q.reshape(12, 4).tolist()).encode(),
        LABELED_FRAME,
        *map(encode_text, ["left down up right", "Q_left,Q_down,Q_up,Q_right", "L, D, U, R", "←;↓;↑;→"]),
        encode_text("west south north east", ","),
        (",,,\n" + EXPORTED_CSV + "\t").encode(),
        (",,,\n" + FRAME.fillna(0).to_csv(index=False, header=False).replace("\n", "\t\n,,,\n\t")).encode(),
        (LABELED_FRAME.to_csv() + ",,,,\n,,,,\n").encode(),
        *(
            frame.to_csv(index=index, header=header, sep=sep).encode()
            for frame, header in ((FRAME, True), (FRAME, False), (LABELED_FRAME, True))
            for index in (True, False)
            for sep in ",\t"
        ),
    ],
    ids=lambda table: type(table).__name__,
)
def test_a_table_is_loaded_and_judged(table, tmp_path):
    run = Run(BOOK, q=table)
    np.testing.assert_array_equal(run.q, EXACT.q)
    assert finish(judging_run(EXACT, run)) == Verdict(Reason.OPTIMAL)
    if isinstance(table, bytes):
        (path := tmp_path / "table").write_bytes(table)
        np.testing.assert_array_equal(Run(BOOK, q=str(path)).q, EXACT.q)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((16, 4)), r"\(16, 4\), but this world needs \(3, 4, 4\).*\(12, 4\)"),
        (np.full((12, 4), np.nan), "no value for up at row 1, column 1"),
        (np.full((12, 4), -np.inf), "has -inf for up"),
        ([[1, 2], [3]], "must be an array"),
        (pickle.dumps(np.zeros((12, 4))), "pickle is never loaded"),
        (encode_npy(np.array({})), "never loaded"),
        (encode_npy(EXACT.q)[:-9], "damaged"),
        (b"a,b\n1,c", "not a table"),
        (np.zeros((4, 12)), "Transpose it"),
        (b"PK\x03\x04", "np.save"),
        (q_csv(Run(BOOK, algorithm="td")).encode(), "no Q-values"),
        (b"row,column,action,q\n9,0,up,1", r"line 2: .*no state \[9, 0\]"),
        (b"row,column,action,q\n0,0,upp,1", "line 2"),
        ("no such file.npy", "Cannot read"),
    ],
    ids=range(14),
)
def test_a_bad_table_is_refused_and_nothing_changes(table, message):
    run = Run(BOOK)
    with pytest.raises(InputError, match=message):
        run.q = table
    assert not run.changes


def test_writing_into_q_raises_and_a_network_takes_no_table():
    with pytest.raises(ValueError, match="read-only"):
        Run(BOOK).q[:] = 1
    with pytest.raises(InputError, match="DQN keeps no table"):
        Run(BOOK, algorithm="dqn", q=EXACT.q)


def test_a_table_rewinds_and_is_logged_as_plain_numbers():
    run = Run(BOOK, algorithm="double-q", q=EXACT.q)
    run.advance(steps=30)
    run.q = np.ones((12, 4))
    assert run.step().old == 1
    run.advance(steps=30)
    later = run.q
    run.rewind(0)
    np.testing.assert_array_equal(run.q, EXACT.q)
    run.advance(steps=61)
    np.testing.assert_array_equal(run.q, later)

    replay = Run(BOOK, algorithm="double-q")
    for step, name, value, _ in json.loads(json.dumps(run.changes, allow_nan=False)):
        replay.advance(steps=step - replay.steps)
        setattr(replay, name, value)
    replay.advance(steps=31)
    np.testing.assert_array_equal(replay.q, later)


def test_another_order_of_actions_is_detected():
    solution = solve(load_world("frozen-lake"))
    other = better_order(solution, solution.q[..., [1, 2, 3, 0]])
    assert other.actions == ("right", "down", "left", "up")
    np.testing.assert_array_equal(other.q, solution.q)
    assert better_order(solution, solution.q) is None


@pytest.mark.parametrize("name", ["cliff", "frozen-lake", "maze", "book"])
def test_a_half_learned_table_is_not_taken_for_another_order(name):
    solution = solve(load_world(name))
    for seed in range(5):
        run = Run(solution.world, seed=seed)
        for steps in 20, 200, 2000:
            run.advance(steps=steps)
            assert better_order(solution, run.q) is None


@pytest.mark.parametrize("name", ["frozen-lake", "frozen-lake-no-slip"])
def test_the_order_of_a_table_learned_without_slip_is_detected(name):
    lake = load_world(name)
    q = Run(lake, q=Path(__file__).parents[1] / "cases" / "lake-without-slip.csv").q
    assert better_order(solve(lake), q).actions == ("left", "down", "right", "up")


@pytest.mark.parametrize("name", ["frozen-lake", "frozen-lake-8x8"])
@pytest.mark.parametrize("slip", [0, 0.1, 0.5, 2 / 3])
def test_a_wrong_slip_does_not_change_the_detected_order(name, slip):
    solution, q = solve(load_world(name)), solve(replace(load_world(name), slip=slip)).q
    assert better_order(solution, q) is None
    assert better_order(solution, q[..., ::-1]).actions == ("left", "down", "right", "up")


@pytest.mark.parametrize(
    "name",
    ["values", "returns", "lengths", "visits", "chances", "arrows", "traces", "final_states", "terminations"],
)
def test_writing_into_any_array_of_a_run_raises(name):
    run = Run(BOOK, algorithm="sarsa-lambda")
    run.advance(episodes=1)
    with pytest.raises(ValueError, match="read-only"):
        getattr(run, name)[0] = 1
    run.advance(episodes=1)  # the run's own arrays are still writable
