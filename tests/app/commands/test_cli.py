import json
import os
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

import qcore
from gridq.cli import main
from gridq.commands import COMMANDS, serve
from qcore.settings import TYPES

SCRIPT = "import sys; from gridq.cli import main; sys.exit(main())"


@pytest.fixture
def gridq(capsys):
    def run_cli(*arguments):
        assert main(list(map(str, arguments))) == 0
        captured = capsys.readouterr()
        assert captured.err == ""
        return captured.out

    return run_cli


@pytest.fixture
def world_file(tmp_path):
    def write_world(text):
        (path := tmp_path / "world.toml").write_text(text, "utf-8")
        return path

    return write_world


@pytest.fixture
def serve_calls(monkeypatch):
    calls = []
    monkeypatch.setitem(vars(serve), "run_server", lambda world, start, **rest: calls.append((world, rest)))
    return calls


def parse_strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_solve_draws_values_and_arrows(gridq, world_file):
    lines = [line.split() for line in gridq("solve", world_file("S#G.\n.##.\n....")).splitlines()]
    assert ["0.478", "#", "[G]", "1.000"] in lines
    assert lines[8:11] == [["↓", "#", "[G]", "←"], ["↓", "#", "#", "↑"], ["→", "→", "→", "↑"]]
    assert lines[12][-1] == "0.478297."


def test_solve_says_why_a_value_is_infinite(gridq, world_file):
    path = world_file('step_reward = -1\nmap = "S#G"')
    assert "1 cell is worth −∞" in gridq("solve", path, "--gamma", 1)
    answer = parse_strict_json(gridq("solve", path, "--gamma", 1, "--json"))
    assert answer["values"] == [["-inf", None, None]]
    assert answer["q"] == [[["-inf"] * 4, [None] * 4, [None] * 4]]


def test_solve_for_a_policy_that_explores(gridq):
    assert "The start is worth −20.7077." in gridq("solve", "cliff", "--epsilon", 0.1)


def test_train_gives_what_python_gives(gridq):
    answer = parse_strict_json(
        gridq("train", "book", "--episodes", 37, "--seed", 3, "--softmax", "--q0", -1, "--json")
    )
    run = qcore.Run(qcore.load_world("book"), seed=3, softmax=True, q0=-1)
    run.advance(episodes=37)
    assert list(answer) == ["values", "q", "steps", "returns", "lengths"]
    for name, actual in answer.items():
        np.testing.assert_array_equal(np.array(actual, float), getattr(run, name))


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("cliff", "the policy is optimal"),
        ("cliff", "Episode 500 ·"),
        ("teleports", "Episode 0 · Step 20,000 ·"),
        ("maze --steps 0", "Step 0 · no reward found yet"),
        ("cliff --algorithm expected-sarsa --epsilon 0.1", "is that of the best ε-soft policy"),
    ],
)
def test_train_gives_a_verdict(gridq, command_line, expected):
    assert expected in gridq("train", *command_line.split())


def test_every_setting_has_a_flag(capsys):
    with pytest.raises(SystemExit) as result:
        main(["train", "--help"])
    help_text = capsys.readouterr().out
    assert result.value.code == 0
    assert [name for name in TYPES if f"--{name.replace('_', '-')}" not in help_text] == []


def test_worlds_and_version(gridq):
    assert set(qcore.BUILT_IN) <= set(gridq("worlds").split())
    assert gridq("--version") == f"gridq {version('gridq')}\n"


def test_serving_is_the_default_and_stays_on_this_machine(gridq, serve_calls):
    gridq()
    gridq("--no-browser")
    gridq("serve", "cliff", "--port", 8000, "--address", "localhost", "--num-procs", 2)
    defaults = {"address": "127.0.0.1", "port": 5006, "open_browser": True, "num_procs": 1}
    defaults |= {"classroom": False, "max_clients": 200, "url": "", "new_key": False}
    assert serve_calls == [
        (qcore.load_world("maze"), defaults),
        (qcore.load_world("maze"), defaults | {"open_browser": False}),
        (qcore.load_world("cliff"), defaults | {"address": "localhost", "port": 8000, "num_procs": 2}),
    ]


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("solve clif", "Did you mean 'cliff'?"),
        ("solve", "WORLD"),
        ("solve cliff --gamma nan", "gamma must be a number from 0 to 1"),
        ("solve cliff \x1b[2J", r"\x1b[2J"),
        ("train cliff --alpha x", "--alpha"),
        ("train cliff --algorithm sarsaa", "Did you mean 'sarsa'?"),
        ("train cliff --steps -1", "whole number"),
        ("train cliff --steps 1 --episodes 1", "not allowed with"),
        ("train teleports --episodes 1", "No end can be reached"),
        ("serve --port 70000", "from 0 to 65,535"),
        ("serve --address=", "address is empty"),
        ("serve --scene /dev/zero", "MB at most"),
        ("learn", "invalid choice"),
    ],
)
def test_bad_input_gets_one_message(capsys, serve_calls, command_line, cause):
    assert main(command_line.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n"), serve_calls) == ("", 1, [])
    assert cause in printed.err


@pytest.mark.parametrize("command", ["solve", "train"])
def test_a_name_cannot_steer_the_terminal(gridq, world_file, command):
    printed = gridq(command, world_file(r'name = "a\u001b[2J\u009b\u202e\rb"' + '\nmap = "SG"'))
    assert printed.startswith(r"a\x1b[2J\x9b\u202e b:")


def test_ctrl_c_is_quiet(capsys, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(qcore.Run, "advance", interrupt)
    assert main(["train", "cliff"]) == 130
    assert tuple(capsys.readouterr()) == ("", "")


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(qcore.Run, "advance", lambda *_, **__: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match="broadcast"):
        main(["train", "cliff"])


def test_a_closed_pipe_is_quiet():
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    result = subprocess.run([sys.executable, "-c", SCRIPT, "worlds"], stdout=write_fd, stderr=subprocess.PIPE)
    os.close(write_fd)
    assert (result.returncode, result.stderr) == (141, b"")


def test_an_ascii_terminal_still_shows_the_arrows():
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, "solve", "book"], env=environment)
    assert [b">", b">", b">", b"exit"] in [line.split() for line in printed.splitlines()]
    assert b"gamma 0.9" in printed
    assert b"?" not in printed


@pytest.mark.parametrize(
    ("command_line", "expected", "slow"),
    [("--help", COMMANDS, {"numpy"}), ("train cliff", ["optimal"], {"panel", "bokeh", "param", "numba"})],
)
def test_slow_libraries_are_not_imported(command_line, expected, slow):
    command = [sys.executable, "-X", "importtime", "-c", SCRIPT, *command_line.split()]
    result = subprocess.run(command, capture_output=True, check=True)
    assert all(word.encode() in result.stdout for word in expected)
    assert not slow & set(result.stderr.decode().split())


def read_help(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    return capsys.readouterr().out


def test_help_has_a_short_usage_and_leads_with_the_main_settings(capsys):
    text = read_help(capsys, "train")
    assert text.startswith("usage: gridq train WORLD [options]\n")
    expected = ["main settings:", "--epsilon X", "schedules:", "--alpha-decay", "particular", "--bonus"]
    assert sorted(expected, key=text.index) == expected


@pytest.mark.parametrize(
    ("command", "listed", "omitted"),
    [("solve", "--slip", "schedules"), ("worksheet", "--n-steps", "--replay"), ("serve", "--port", "--seed")],
)
def test_help_lists_only_the_settings_that_the_command_can_use(capsys, command, listed, omitted):
    text = read_help(capsys, command)
    assert listed in text and omitted not in text


@pytest.mark.parametrize(
    ("flag", "expected"),
    [("--epsilom", "Did you mean '--epsilon'?"), ("--sead=1", "'--seed'"), ("--zzz", "gridq train --help")],
)
def test_an_unknown_flag_gets_the_nearest_one(capsys, flag, expected):
    assert main(["train", "cliff", flag]) == 2
    assert expected in capsys.readouterr().err
