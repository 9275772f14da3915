"""A table is read by its labels, or rejected with the line and the label."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qcore import InputError, Run, World, parse_world, read_world, solve
from qcore.formats.table_reader import MAX_TABLE_BYTES, get_max_table_bytes
from qcore.run import read_table
from qcore.run.custom_table import iter_read_table
from qcore.sheets import q_csv

CASES = Path(__file__).parents[1] / "cases"
WORLD = parse_world("S.G")
EXPECTED = [[0.79, 0.9, 0.8, 0.81], [0.87, 1, 0.88, 0.82]]
NAMES = ["up", "right", "down", "left"]
FRAME = pd.DataFrame([*EXPECTED, [0] * 4], columns=NAMES)
REVERSED_LINES = "0.81,0.8,0.9,0.79\n0.82,0.88,1,0.87\n0,0,0,0\n"
SHUFFLED = FRAME.iloc[[1, 0, 2], ::-1]


def read_values(source):
    return read_table(WORLD, source.encode() if isinstance(source, str) else source)[0, :2].tolist()


@pytest.mark.parametrize(
    "name",
    [
        *("worded-headings.csv", "table.json", "row-column-wide.csv", "states-out-of-order.csv"),
        *("printed-array.txt", "extra-column.csv", "line-above-headings.csv"),
    ],
)
def test_a_file_in_an_ordinary_layout_is_read(name):
    assert read_values(CASES / name) == EXPECTED


@pytest.mark.parametrize(
    "header",
    [
        "action_left,action_down,action_right,action_up",
        "LEFT (0),DOWN (1),RIGHT (2),UP (3)",
        "Q-left,Q-down,Q-right,Q-up",
        "Q left,Q down,Q right,Q up",
        "moveLeft,moveDown,moveRight,moveUp",
        '"Q(s, left)","Q(s, down)","Q(s, right)","Q(s, up)"',
        "<,v,>,^",
        "W,S,E,N",
        "a3,a2,a1,a0",
        "3,2,1,0",
        "sep=,\nWeek 3\nleft,down,right,up,",
    ],
)
def test_columns_are_matched_by_their_headings(header):
    assert read_values(f"{header}\n{REVERSED_LINES}") == EXPECTED


@pytest.mark.parametrize(
    "source",
    [
        SHUFFLED,
        SHUFFLED.rename_axis("Zustand"),
        SHUFFLED.reset_index(names="Unnamed: 0"),
        SHUFFLED.assign(state=SHUFFLED.index).reset_index(drop=True),
        SHUFFLED.set_axis([(0, 1), (0, 0), (0, 2)]),
        SHUFFLED.set_axis(pd.MultiIndex.from_tuples([(1, 0), (0, 0), (2, 0)], names=["column", "row"])),
        SHUFFLED.set_axis(SHUFFLED.index + 1),
        SHUFFLED.stack(),
        SHUFFLED.stack().rename_axis(["state", "action"]).rename("q").to_csv(),
        SHUFFLED.iloc[:2].to_csv(),
        SHUFFLED.to_csv(sep=";", decimal=","),
        SHUFFLED.to_string(),
        SHUFFLED.to_json(),
        SHUFFLED.to_json(orient="index"),
        SHUFFLED.reset_index(names="state").to_json(orient="records"),
        FRAME.assign(value=FRAME.max(axis=1)).to_csv(index=False).replace("\n", ",\n"),
        repr(FRAME.to_numpy()),
        json.dumps({"(0, 1)": EXPECTED[1], "(0, 0)": EXPECTED[0]}),
        {(0, column): dict(zip(NAMES, row, strict=True)) for column, row in enumerate(EXPECTED)},
        {(np.int64(state), action): EXPECTED[state][action] for state, action in np.ndindex(2, 4)},
        {((0, state), NAMES[action]): EXPECTED[state][action] for state, action in np.ndindex(2, 4)},
    ],
    ids=range(21),
)
def test_states_are_matched_by_their_labels(source):
    assert read_values(source) == EXPECTED


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (CASES / "thousands.csv", "line 3: 1,000 is ambiguous"),
        ("810;900;810;810\n900;1.000;900;810\n0;0;0;0", "line 2: 1.000 is ambiguous"),
        (CASES / "index-as-action.csv", "line 1: No column is for the action 'left'"),
        ("0,0.8,0.9,0.8\n1,0.9,1,0.9\n2,0,0,0", "No column is for the action '3'"),
        (CASES / "one-bad-cell.csv", "line 3: .*'#DIV/0!'"),
        (f"left,down,right,upp\n{REVERSED_LINES}", "line 1: .*'up'.*'upp'"),
        (f"a,b,c,d\n{REVERSED_LINES}", "line 1: .*'b'"),
        (SHUFFLED.assign(id=SHUFFLED.index).to_csv(index=False), "'id' may number the states"),
        (FRAME.set_axis([0, 0, 2]).to_csv(), "line 3: State 0 already has a value for up"),
        (FRAME.set_axis([0, 1, 7]).to_csv(), r"line 4: .*no state \[7\]"),
        (FRAME.set_axis([0, 1, -1]), r"index -1: .*no state \[-1\]"),
        (FRAME.set_axis(["start", "mid", "end"]), "'start'"),
        (FRAME.iloc[1:], "no value for up at row 1, column 1"),
        (FRAME.iloc[:2].to_csv(index=False), "2 lines of values, but this world has 3 states"),
        ("state,up,right,down,left,value\n0,1,2,3,4,4\n1,1,2,4,4\n2,0,0,0,0,0", "line 3: .*6 columns"),
        ("state,action,q\n0,upp,1", "line 2: .*'upp'"),
        ({0: [1, 2]}, "entry 0: .*4 numbers"),
        ({0: {4: 1.0}}, "entry 0: .*'4'"),
        ({(0, 0): 0.9, (0, 1): 1.0}, "one value for each"),
        ("{0: [1, 2, 3, 4]}", "JSON.*line 1"),
    ],
    ids=range(20),
)
def test_a_label_that_is_not_understood_is_named(source, message):
    with pytest.raises(InputError, match=message):
        read_values(source)


def test_three_decimals_are_read_where_other_values_show_the_decimal_mark():
    assert read_values("1,125;0,5;−2;0\n0;0;0;0\n0;0;0;0")[0] == [1.125, 0.5, -2, 0]


@pytest.mark.parametrize("data", [b"step 1 reward 0.5\n" * 400_000, b"[" + b"0," * 20_000 + b"0]"], ids=len)
def test_an_oversized_file_is_rejected_before_it_is_parsed(data):
    job = iter_read_table(WORLD, data)
    with pytest.raises(InputError, match=r"too large .* 12 values"):
        next(job), next(job)


@pytest.mark.slow
def test_the_largest_exported_table_is_read_in_slices_and_fits_a_jupyter_message():
    world = World(["S" + "." * 99] + ["." * 100] * 99, moves=8)
    run = Run(world, q=-np.random.default_rng(0).random((10_000, 8)) / 1000)
    data = q_csv(run).encode()
    assert len(data) < get_max_table_bytes(world) == MAX_TABLE_BYTES < 0.74 * 10 * 2**20
    assert sum(1 for _ in iter_read_table(world, data)) > 100
    np.testing.assert_array_equal(read_table(world, data), run.q)


def test_notes_beside_a_map_are_dropped():
    world = read_world((CASES / "map-with-legend.txt").read_bytes())
    assert solve(world).start_value == pytest.approx(0.729)


def test_a_row_with_a_note_is_not_dropped_as_a_title():
    with pytest.raises(InputError, match="row 1"):
        parse_world("SFF  where you begin\nFHF\nFFG")
