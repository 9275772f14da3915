"""Every command treats the files that it writes alike."""

from pathlib import Path

import pytest

import qcore
from gridq.cli import main
from gridq.commands import train


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("site").mkdir()
    for name in "room.csv", "notes.html", "site/index.html":
        Path(name).write_text("S,.,G")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compare room.csv --csv room.csv", "gridq did not write it"),
        ("compare book --plot notes.html", "gridq did not write it"),
        ("compare book --csv x --plot ./x", "Two outputs"),
        ("compare book --csv site", "is a directory"),
        ("compare book --csv table.xlsx", "would not be a .xlsx file"),
        ("compare book --plot plot.jpg", "would not be a .jpg file"),
        ("export notes.html", "gridq did not write it"),
        ("export site", "gridq did not write it"),
        ("export room.csv/site", "room.csv is a file"),
        ("export grid.jpg", "cannot export a .jpg file"),
        ("train book --episodes 1000000000 --json", "Ask for fewer episodes"),
    ],
)
def test_it_is_refused_before_any_work(monkeypatch, capsys, words, cause):
    monkeypatch.setattr(qcore.Run, "advance", None)
    before = {path: path.is_file() and path.read_text() for path in Path().rglob("*")}
    assert main(words.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, cause in printed.err) == ("", True), printed.err
    assert {path: path.is_file() and path.read_text() for path in Path().rglob("*")} == before


def test_a_command_replaces_what_it_wrote_before():
    for seeds in "223":
        assert main(f"compare book --seeds {seeds} --episodes 3 --csv a.csv --plot a.html".split()) == 0
    assert "q-learning,3," in Path("a.csv").read_text()
    assert "3 seeds" in Path("a.html").read_text("utf-8")


def test_json_stops_at_the_most_episodes_that_it_can_list(monkeypatch, capsys):
    monkeypatch.setattr(train, "MAX_EPISODES", 50)
    assert main(["train", "book", "--steps", str(10**12), "--json"]) == 2
    assert "Ask for fewer steps" in capsys.readouterr().err
