import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from qcore import BUILT_IN, MAX_BYTES, WorldError, load_world
from qcore.catalog import DEFAULT_WORLD, built_in


def test_every_file_is_listed_and_described():
    assert {file.name for file in (files("qcore") / "worlds").iterdir()} == {f"{n}.toml" for n in BUILT_IN}
    assert next(iter(BUILT_IN)) == DEFAULT_WORLD
    assert all(world.name and 0 < len(world.description) <= 130 for world in map(built_in, BUILT_IN))


@pytest.mark.parametrize("name", ["../worlds/maze", "maze.toml", "mine.txt", "", "maze\0"])
def test_a_built_in_name_is_never_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.txt").write_text("SG")
    with pytest.raises(WorldError, match="world must be one of"):
        built_in(name)


def test_a_name_is_built_in_and_a_path_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cliff").write_text("SG")
    assert load_world("cliff").shape == (4, 12)
    assert load_world("./cliff").shape == load_world(Path("cliff")).shape == (1, 2)


@pytest.mark.parametrize("load", [built_in, load_world])
@pytest.mark.parametrize(
    ("typed", "meant"), [("clif", "cliff"), ("Maze", "maze"), ("frozenlake", "frozen-lake")]
)
def test_a_misspelled_name_gets_a_suggestion(load, typed, meant):
    with pytest.raises(WorldError, match=f"Did you mean '{meant}'"):
        load(typed)


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "large").write_bytes(b"SG" + b"\n" * MAX_BYTES)
    for name, message in [("missing", "no file"), ("\0", "no file"), ("", "Cannot read"), ("large", "1 MB")]:
        with pytest.raises(WorldError, match=message):
            load_world(tmp_path / name)


def test_built_in_worlds_need_only_numpy():
    blocked = "import sys; sys.modules.update(gymnasium=None, webencodings=None)"
    subprocess.run([sys.executable, "-c", f"{blocked}; import qcore; qcore.load_world('maze')"], check=True)
