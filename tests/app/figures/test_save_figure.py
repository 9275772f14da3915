import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from documents import SPECIAL_CHARACTERS, compile_latex, read_pdf_pages, read_svg_texts
from PIL import Image

import gridq
from gridq.drawing.grid import build_blank_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.svg import render_svg
from gridq.drawing.theme import get_color
from gridq.figures.formats import encode_figure
from gridq.figures.sessions import select_frame_steps
from qcore import InputError, Run, World, load_world, solve, sweep

BOOK = load_world("book")


@pytest.fixture
def run():
    run = Run(BOOK, seed=1)
    run.advance(episodes=40)
    return run


@pytest.fixture
def save_svg(tmp_path):
    def save(source, *show, **options):
        gridq.save_figure(source, tmp_path / "figure.svg", *show, **options)
        return (tmp_path / "figure.svg").read_text("utf-8")

    return save


def test_a_solution_and_a_world_show_the_numbers_of_the_textbook(save_svg):
    assert {"0.64", "0.74", "0.85", "0.57", "0.49", "0.28"} <= set(read_svg_texts(save_svg(solve(BOOK))))
    assert save_svg(BOOK, "exact") == save_svg(solve(BOOK)) and save_svg(BOOK, "exact-all") == save_svg(
        solve(BOOK), "all"
    )
    assert "0.85" not in read_svg_texts(save_svg(BOOK))


def test_a_solution_is_drawn_with_its_own_discount_and_exploration(save_svg):
    soft = solve(BOOK, 0.8, 0.5)
    assert {f"{soft.values[0, 2]:.2f}", "best ε-soft value"} <= set(read_svg_texts(save_svg(soft)))


def test_every_format_has_the_run_s_values_and_leaves_the_run_alone(run, tmp_path):
    value, revision = f"{run.values[0, 2]:.2f}", (run.revision, run.now)
    for suffix in "svg", "pdf", "PNG", "gif":
        gridq.save_figure(run, tmp_path / f"grid.{suffix}")
    assert value in read_svg_texts((tmp_path / "grid.svg").read_bytes())
    assert [value in page for page in read_pdf_pages(tmp_path / "grid.pdf")] == [True]
    assert Image.open(tmp_path / "grid.PNG").width > 600
    assert (run.revision, run.now) == revision


@pytest.mark.slow
@pytest.mark.parametrize("show", ["all", "curve"])
def test_the_latex_compiles_alone_and_inside_a_document(run, tmp_path, show):
    options = {"measure": "return"} if show == "curve" else {"path": True, "agent": True, "outlines": True}
    gridq.save_figure(run, tmp_path / "figure.tex", show, **options)
    expected = "Return per episode" if show == "curve" else f"{run.q[0, 2, 1]:.2f}"
    assert [expected in page for page in read_pdf_pages(compile_latex(tmp_path / "figure.tex"))] == [True]
    exam = (
        r"\documentclass{article}\usepackage{tikz}\begin{document}\input{figure}\par Discuss.\end{document}"
    )
    (tmp_path / "exam.tex").write_text(exam)
    assert [
        expected in page and "Discuss" in page
        for page in read_pdf_pages(compile_latex(tmp_path / "exam.tex"))
    ] == [True]


@pytest.mark.slow
def test_words_stay_text_in_every_format(tmp_path):
    figure = build_grid_figure(
        build_blank_grid(replace(BOOK, name=SPECIAL_CHARACTERS)), caption=SPECIAL_CHARACTERS + " 日本"
    )
    assert SPECIAL_CHARACTERS + " 日本" in read_svg_texts(render_svg(figure))
    (tmp_path / "direct.pdf").write_bytes(encode_figure(figure, ".pdf"))
    assert SPECIAL_CHARACTERS in read_pdf_pages(tmp_path / "direct.pdf")[0]
    (tmp_path / "figure.tex").write_bytes(encode_figure(figure, ".tex"))
    printed = read_pdf_pages(compile_latex(tmp_path / "figure.tex"))[0]
    assert "&amp;" in printed and "100% #read(" in printed and "input" in printed


def test_the_curve_of_a_measure_or_of_one_cell(run, save_svg):
    assert "Steps per episode" in read_svg_texts(save_svg(run, "curve"))
    assert any(
        text.startswith("best policy: ") for text in read_svg_texts(save_svg(run, "curve", measure="return"))
    )
    assert set("↑→↓←") <= set(read_svg_texts(save_svg(run, "curve", pick=(0, 2))))


def test_sweeps_share_a_chart_if_they_measure_the_same(save_svg):
    slow, fast = (sweep(BOOK, seeds=2, episodes=5, alpha=alpha) for alpha in (0.1, 0.9))
    assert {"slow", SPECIAL_CHARACTERS, "Return while learning"} <= set(
        read_svg_texts(save_svg({"slow": slow, SPECIAL_CHARACTERS: fast}))
    )
    assert "Q-learning" in read_svg_texts(save_svg(slow))
    with pytest.raises(InputError, match="same world, measure"):
        save_svg({"slow": slow, "other": sweep(BOOK, seeds=2, steps=5)})


def test_the_agent_the_path_and_the_outlines_come_when_asked_for(run, save_svg):
    for option, name in ("agent", "agent"), ("path", "route"), ("outlines", "q"):
        assert get_color(name) in save_svg(run, **{option: True}) and get_color(name) not in save_svg(run)


def test_a_gif_goes_from_the_first_step_to_the_last_through_an_edit(tmp_path):
    run = Run(World([list("S.G")]))
    run.advance(3)
    run.world = World([list("S..G"), list("....")])
    run.advance(3)
    gridq.save_figure(run, tmp_path / "run.gif")
    animation = Image.open(tmp_path / "run.gif")
    heights = []
    for frame in range(animation.n_frames):
        animation.seek(frame)
        heights.append(np.flatnonzero((np.array(animation.convert("L")) < 200).any(axis=1)).max())
    assert len(heights) == 7 and heights[0] == heights[3] < heights[4] == heights[6]


@pytest.mark.parametrize("last", [0, 1, 35, 36, 37, 10**9])
def test_the_frames_of_a_animation_are_in_order_and_end_at_its_last_step(last):
    steps = select_frame_steps(last, 36)
    assert steps == sorted(set(steps)) and (steps[0], steps[-1], len(steps)) == (0, last, min(last + 1, 36))


@pytest.mark.slow
def test_the_largest_world_stays_under_5_mb(save_svg):
    run = Run(World([list("." * 100)] * 99 + [list("." * 99 + "G")], moves=8, gamma=0.5, step_reward=(-1, 1)))
    run.advance(100_000)
    assert 500_000 < len(save_svg(run, "all")) < 5_000_000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.jpg", {}, "must end in .svg"),
        ("a.gif", {}, "this is a world"),
        ("a.svg", {"show": "visits"}, "Only a run"),
        ("a.svg", {"show": "exat"}, "exact"),
        ("a.svg", {"measure": "return"}, "for the curve"),
        ("missing/a.svg", {}, "no directory"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        gridq.save_figure(BOOK, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_file_of_the_user_s_is_kept(tmp_path):
    (tmp_path / "exam.tex").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        gridq.save_figure(BOOK, tmp_path / "exam.tex")
    assert (tmp_path / "exam.tex").read_text() == "mine"


@pytest.mark.slow
def test_an_svg_needs_no_heavy_library(tmp_path):
    script = (
        "import sys, gridq, qcore; gridq.save_figure(qcore.load_world('book'), sys.argv[1], 'exact');"
        "print(*{'typst', 'PIL', 'bokeh', 'panel'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.svg"], text=True) == "\n"


def test_figures_and_worksheets_import_no_view():
    script = (
        "import sys, gridq.figures.save, gridq.figures.pixels, gridq.figures.sweeps, gridq.worksheets;"
        "print(*[name for name in sys.modules if name.startswith('gridq.ui')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
