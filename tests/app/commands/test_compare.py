import csv
import re

import pytest
from page_driver import PageDriver

from gridq.cli import main
from qcore import load_world, sweep
from qcore.experiments import format_with_margin

SMALL_SWEEP = ["--seeds", "4", "--episodes", "15"]


def test_it_gives_the_numbers_of_sweep(tmp_path, capsys):
    algorithms = ["--algorithm", "sarsa", "--algorithm", "dyna-q"]
    assert (
        main(
            ["compare", "book", *algorithms, *SMALL_SWEEP, "--alpha", "0.3", "--csv", str(tmp_path / "a.csv")]
        )
        == 0
    )
    out, err = capsys.readouterr()
    assert "4 seeds × 15 episodes, alpha 0.3" in out
    assert [line.split()[0] for line in out.splitlines()[3:]] == ["SARSA", "Dyna-Q"]
    assert err == ""  # no progress bar, since this is no terminal
    lines = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8").splitlines()))
    for name in "sarsa", "dyna-q":
        expected = sweep(load_world("book"), 4, 15, algorithm=name, alpha=0.3).learning.mean
        assert [float(line["return"]) for line in lines if line["algorithm"] == name] == expected.tolist()


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert main(["compare", "book", *SMALL_SWEEP]) == 0
    assert "0/8" in capsys.readouterr().err


@pytest.mark.parametrize("more", [[], ["--vary", "alpha=0.1,1"], ["--seeds", "1", "--episodes", "1"]])
def test_the_plot_stands_alone_and_a_name_stays_text(more, tmp_path, capsys):
    world, plot = tmp_path / "world.toml", tmp_path / "plot.html"
    world.write_text('name = "<img src=x onerror=alert(1)>\\u001b[2J"\nmap = "S.G"')
    assert main(["compare", str(world), *SMALL_SWEEP, *more, "--plot", str(plot)]) == 0
    page = plot.read_text("utf-8")
    assert "&lt;img src=x" in page and "<svg" in page
    assert not re.search("<(img|script|link)", page)
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_plot_is_what_its_suffix_says(suffix, start, tmp_path):
    assert main(["compare", "book", *SMALL_SWEEP, "--plot", str(tmp_path / f"plot.{suffix}")]) == 0
    assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(start)


def test_the_plot_is_the_pages_chart(tmp_path):
    assert main(["compare", "dyna-maze", *SMALL_SWEEP, "--plot", str(tmp_path / "plot.svg")]) == 0
    visitor = (
        PageDriver("dyna-maze", tab="compare")
        .send_control("many_seeds", "4")
        .send_control("many_episodes", "15")
    )
    theirs, ours = (
        visitor.send_control("many_run").download_file("many_svg", "0"),
        (tmp_path / "plot.svg").read_text("utf-8"),
    )
    assert "Steps per episode" in ours
    curves = [re.findall(r' d="(M[^"]{100,})"', svg) for svg in (ours, theirs)]
    assert curves[0] == curves[1] and len(curves[0]) == 4


@pytest.mark.parametrize(
    ("words", "heading", "keywords"),
    [
        ("dyna-maze --episodes 5", "Steps per episode", {"episodes": 5}),
        ("book --episodes 5 --measure error", "RMS error", {"episodes": 5, "measure": "error"}),
        ("teleports", "Reward so far", {"steps": 3000}),
        (
            "book --algorithm q-learning --algorithm value-iteration",
            "RMS error",
            {"steps": 3000, "measure": "error"},
        ),
        (
            "gap-right --steps 2000 --change 900=gap-left",
            "Reward so far",
            {"steps": 2000, "changes": [(900, "world", load_world("gap-left"))]},
        ),
    ],
)
def test_the_measure_and_the_length_suit_what_is_compared(words, heading, keywords, capsys):
    assert main(["compare", *words.split(), "--seeds", "3"]) == 0
    _, _, headings, first, _ = capsys.readouterr().out.splitlines()
    expected = sweep(load_world(words.split()[0]), 3, **keywords)
    assert heading in headings and format_with_margin(expected.summary()) in first


def test_a_setting_that_only_some_curves_use_can_be_varied():
    words = "book --seeds 2 --episodes 2 --vary temperature=0.1,1 --each softmax=true,false"
    assert main(["compare", *words.split()]) == 0


def test_a_curve_for_each_value_of_one_setting_against_another(tmp_path):
    words = "random-walk --algorithm td --each n_steps=1,4 --vary alpha=0.1,0.5 --csv"
    assert main(["compare", *words.split(), str(tmp_path / "a.csv"), *SMALL_SWEEP]) == 0
    lines = csv.DictReader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    errors = [float(line["error"]) for line in lines if (line["n_steps"], line["alpha"]) == ("4", "0.1")]
    expected = sweep(load_world("random-walk"), 4, 15, algorithm="td", n_steps=4, alpha=0.1)
    assert errors == expected.errors.mean(axis=0).tolist()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["teleports", "--episodes", "5"], "No end can be reached"),
        (["teleports", "--measure", "steps"], "no episode ends"),
        (["book", "--algorithm", "value-iteration", "--measure", "return"], "a planner earns no rewards"),
        (
            ["book", "--algorithm", "sarsa", "--algorithm", "value-iteration", "--episodes", "9"],
            "no episodes",
        ),
        (["book", "--steps", "9", "--change", "9=aima"], "would never be made"),
        (["book", "--change", "aima"], "a step and a world"),
        (["book", "--each", "n_steps=1,2"], "no effect on Q-learning or SARSA"),
        (["book", "--vary", "planning_steps=0,5"], "no effect on Q-learning or SARSA"),
        (["book", "--each", "alpha=0,1", "--vary", "alpha=0,1"], "in both"),
        (["cliff", "--algorithm", "sarsa", "--algorithm", "sarza"], "Did you mean 'sarsa'"),
        (["cliff", "--seeds", "0"], "--seeds"),
        (["cliff", "--seeds", "30000"], "limit of 20,000,000"),
        (["cliff", "--vary", "alpa=1"], "Did you mean 'alpha'"),
        (["cliff", "--vary", "alpha"], "with commas"),
        (["cliff", "--vary", "alpha=0.5,2"], "from 0 to 1"),
        (["cliff", "--vary", "alpha=0.5", "--alpha", "1"], "both set and varied"),
        (["cliff", "--csv", "no/such/folder.csv"], "no directory"),
    ],
)
def test_bad_input_is_refused_before_any_work(words, message, capsys):
    assert main(["compare", *words]) == 2
    out, err = capsys.readouterr()
    assert out == ""
    assert message in err
    assert len(err.splitlines()) == 1
