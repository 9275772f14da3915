"""gridq export, for a step of a run."""

import re

import pytest
from documents import read_svg_texts

import gridq
from gridq.cli import main
from gridq.export.single_file import write_scene
from gridq.sharing.scene import Scene
from qcore import Run, World, load_world, solve


@pytest.fixture(autouse=True)
def _use_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def exported(tmp_path):
    def export_svg(*arguments):
        assert main(["export", "a.svg", *arguments]) == 0
        return (tmp_path / "a.svg").read_bytes()

    return export_svg


@pytest.fixture
def saved(tmp_path):
    def save_svg(run, *show, **options):
        gridq.save_figure(run, "b.svg", *show, **options)
        return (tmp_path / "b.svg").read_bytes()

    return save_svg


def build_edited_run():
    run = Run(World([list("S..G")]), seed=4)
    run.advance(30)
    run.alpha, run.world = 0.1, World([list("S..G"), list(".X..")])
    run.advance(170)
    run.world = World([list("S..G"), list(".X.."), list("....")])
    return run


def test_a_figure_is_of_the_same_run_as_in_python(exported, saved):
    run = Run(load_world("book"), algorithm="sarsa", alpha=0.2)
    run.advance(400)
    words = "book", "--algorithm", "sarsa", "--alpha", "0.2", "--step", "400"
    assert exported(*words, "--show", "all", "--agent") == saved(run, "all", agent=True)
    assert exported(*words, "--show", "curve", "--pick", "1,3") == saved(run, "curve", pick=(0, 2))
    assert exported(*words, "--blank") == saved(run.world)


def test_without_a_step_the_run_has_had_time_to_learn(exported, saved):
    run = Run(load_world("book"))
    run.advance(episodes=500)
    assert exported("book") == saved(run)
    assert {"0.64", "0.74", "0.85"} <= set(read_svg_texts(exported("book", "--algorithm", "value-iteration")))
    assert "0.72" in read_svg_texts(exported("book", "--algorithm", "value-iteration", "--step", "2"))


def test_the_exact_values_are_for_the_epsilon_that_the_run_has_decayed_to(exported):
    words = "cliff", "--algorithm", "sarsa", "--show", "exact"
    assert "−13.0" in read_svg_texts(exported(*words, "--epsilon-decay", "0.99"))
    assert "−13.0" not in read_svg_texts(exported(*words))


def test_the_path_follows_the_arrows_that_are_drawn(exported, saved):
    def path(svg):
        return set(svg.split(b"><")) - set(exported("cliff", "--show", "exact").split(b"><"))

    best = path(saved(solve(load_world("cliff")), path=True))
    assert any(b"1150" in piece for piece in best)  # it reaches the last column
    assert path(exported("cliff", "--show", "exact", "--step", "3", "--path")) == best
    assert exported("cliff", "--blank", "--path") != exported("cliff", "--blank")
    with pytest.raises(ValueError, match="no path of its own"):
        saved(load_world("cliff"), path=True)


def test_an_edited_page_is_kept_even_without_its_last_comment(tmp_path):
    assert main(words := ["export", "a.html", "book", "--step", "5"]) == 0
    page = tmp_path / "a.html"
    page.write_bytes(edited := re.sub(rb"<!-- ?gridq output.*?-->", b"", page.read_bytes()) + b"Mine")
    assert main(words) == 2 and page.read_bytes() == edited


def test_a_scene_gives_its_run_with_its_changes(exported, saved, tmp_path):
    run = build_edited_run()
    (tmp_path / "scene.json").write_text(Scene.from_run(run).to_json())
    assert exported("--scene", "scene.json") == saved(run)
    run.rewind(100)
    assert exported("--scene", "scene.json", "--step", "100", "--show", "all") == saved(run, "all")


def test_a_link_gives_its_view_unless_told_otherwise(exported):
    link, words = "https://example.org/?world=book&step=300&show=visits", ("book", "--step", "300", "--show")
    assert exported("--scene", link) == exported(*words, "visits")
    assert exported("--scene", link, "--show", "best") == exported(*words, "best")


def test_a_figure_needs_no_cache_folder(exported, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert "0.85" in read_svg_texts(exported("book", "--show", "exact"))


def test_a_recording_of_a_scene_goes_through_its_changes_to_its_moment(tmp_path):
    recording = write_scene(tmp_path / "run.html", Scene.from_run(build_edited_run()))
    rows = {sample.step: sample.paused["board"]["rows"] for sample in recording}
    assert rows == {step: 1 if step <= 30 else 2 if step < 200 else 3 for step in rows}
    assert (min(rows), max(rows)) == (0, 200)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.svg cliff --scene ?world=book", "its own world and settings"),
        ("a.html --alpha 0.1 --scene ?world=book", "its own world and settings"),
        ("a.svg --scene ?world=nowhere", "world was left out"),
        ("a.svg --scene ?tab=compare", "Compare tab"),
        ("a.svg --scene ?lesson=cliff", "names a lesson"),
        ("a.svg --scene localhost:5006/?world=nowhere", "world was left out"),
        ("book a.svg", "gridq export a.svg book"),
        ("a.svg book --algorithm value-iteration --show visits", "no visits"),
        ("a.svg book --step 9 --show curve --pick 2,2", "never stands"),
        ("a.svg --scene missing.json", "missing.json"),
        ("a.svg --show everything --step 999999999999", "everything"),
        ("a.svg book --step 9 --show curve --pick 4,1", "outside the world"),
        ("a.svg --show curve --pick 0,1", "from 1"),
        ("a.svg book --algorithm value-iteration --show curve --measure steps", "no curve of 'steps'"),
        ("a.gif --show curve", "not the curve"),
        ("a.png --record world=cliff", "--record is for a folder"),
        ("a.html --blank", "--blank is for a figure"),
        ("a.html --show curve", "curve"),
        ("site --step 0", "--step is for a file"),
        ("a.jpg", ".png"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(tmp_path, capsys, words, message):
    assert main(["export", *words.split()]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
