import csv
from dataclasses import replace

import pytest
from runs import build_world, snapshot_run, take_actions

from qcore import Run, load_world, sheets, sweep_setting
from qcore.algorithms import ALGORITHMS
from qcore.job import finish
from qcore.sheets import episodes_csv, q_csv, sweeps_csv, updates_csv, updates_note


def parse_rows(text):
    return list(csv.DictReader(text.splitlines()))


def test_the_table_and_the_episodes():
    run = Run(build_world("SG#", pay="leave", name="=1+1"))
    take_actions(run, "right exit right exit")
    assert [line["cell"] for line in parse_rows(q_csv(run))] == ["row 1, column 1"] * 4 + ["row 1, column 2"]
    assert [",".join(line[:5]) for line in csv.reader(q_csv(run).splitlines())] == [
        "row,column,action,q,visits",
        *("0,0,up,0.0,0", "0,0,right,0.225,2", "0,0,down,0.0,0", "0,0,left,0.0,0", "0,1,exit,0.75,2"),
    ]
    assert episodes_csv(run) == "episode,steps,return\n1,2,1.0\n2,2,1.0\n"
    assert "=" not in finish(updates_csv(run))


@pytest.mark.parametrize("max_steps", [1000, 130])
def test_updates_are_replayed_through_changes_while_the_run_goes_on(max_steps):
    run = Run(load_world("book"), algorithm="sarsa")
    updates = [run.step() for _ in range(200)]
    run.world, run.algorithm = load_world("cliff"), "double-q"
    updates += take_actions(run, "up right") + [run.step() for _ in range(100)]
    job = updates_csv(run, max_steps)
    run.rewind(5)
    run.alpha = 0.1
    before = snapshot_run(run)
    actual = [(int(row["step"]), row["action"], float(row["new"])) for row in parse_rows(finish(job))]
    assert actual == [(update.step, update.action, update.new) for update in updates[-max_steps:]]
    assert snapshot_run(run) == before


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_logged_updates_equal_those_read_one_step_at_a_time(algorithm, monkeypatch):
    monkeypatch.setattr(sheets, "ROWS_PER_SLICE", 50)  # so that the log wraps around
    run = Run(load_world("book"), algorithm=algorithm)
    run.advance(steps=120)
    run.gamma, run.world = 1, replace(load_world("cliff"), slip=0.3, moves=8, max_steps=9)
    run.advance(steps=60)
    actual = finish(updates_csv(run, 170))
    monkeypatch.setattr(sheets, "_is_fully_logged", lambda run: False)
    assert actual == finish(updates_csv(run, 170))


def test_a_new_run_has_only_headings():
    run = Run(load_world("book"))
    assert parse_rows(finish(updates_csv(run))) == parse_rows(episodes_csv(run)) == []


def test_sweeps():
    results = sweep_setting(load_world("book"), "alpha", [0.1, 0.5], 4, 6, checks=2)
    lines = parse_rows(sweeps_csv(results.values(), "alpha"))
    assert [(line["alpha"], line["episode"]) for line in lines[5:7]] == [("0.1", "6"), ("0.5", "1")]
    assert [float(line["return"]) for line in lines[6:]] == results[0.5].returns.mean(axis=0).tolist()
    assert [line["episode"] for line in lines[:6] if line["greedy_return"]] == ["3", "6"]
    assert float(lines[-1]["greedy_return_low"]) == results[0.5].greedy.low[-1]


def test_omitted_updates_are_reported():
    run = Run(load_world("book"))
    run.advance(steps=30)
    assert {line["earlier_steps_left_out"] for line in parse_rows(finish(updates_csv(run, 10)))} == {"20"}
    assert "from step 21" in updates_note(run, 10)
    first = parse_rows(finish(updates_csv(run)))[0]
    assert (first["row"], first["column"], first["cell"]) == ("2", "0", "row 3, column 1")
    assert "earlier_steps_left_out" not in first and not updates_note(run)


def test_a_planner_and_a_predictor():
    run = Run(build_world("S.G"), algorithm="value-iteration")
    run.advance(steps=3)
    assert episodes_csv(run) == "k,largest_change\n1,1.0\n2,0.9\n3,0.0\n"
    assert [line["kind"] for line in parse_rows(finish(updates_csv(run)))] == ["backup"] * 3
    run.algorithm = "td"
    assert [parse_rows(q_csv(run))[0][name] for name in ("q", "value", "chance")] == ["", "0.9", "0.25"]
