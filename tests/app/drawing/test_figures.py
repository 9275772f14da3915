"""A figure shows what the page shows."""

import math
from base64 import b64decode
from io import BytesIO
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
from documents import SPECIAL_CHARACTERS, read_svg_texts
from PIL import Image

from gridq.drawing.board import Board
from gridq.drawing.cells import Cells
from gridq.drawing.chart import Level, Line, build_chart
from gridq.drawing.chart_figure import build_chart_figure
from gridq.drawing.display_list import Group, Path
from gridq.drawing.grid import GridDrawing, build_blank_grid, build_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.svg import build_theme_css, render_shapes, render_svg
from gridq.drawing.theme import STYLES, UNVISITED_SHADE, get_color, get_palette
from gridq.figures.formats import render_pngs
from gridq.session.session import Session
from gridq.settings import GRID_MODES
from gridq.ui.learn.grid import Grid
from qcore import Run, World, load_world, solve
from qcore.algorithms import ALGORITHMS


def create_session(world, show="best", steps=600, **settings):
    session = Session(load_world(world) if isinstance(world, str) else world, seed=1, **settings)
    session.run.advance(steps)
    session.set_display(show=show)
    session.run_slice(0, math.inf)
    return session


def draw_session(session):
    return build_grid(session.run, session.evaluator.solution, session.display.show)


def render_grid(grid, **options):
    return render_svg(build_grid_figure(grid, **options))


def get_page_cells(session):
    view = Grid(session)
    view.sync_state()
    return view.render_frame()["board"]["cells"]


def build_color_sampler(grid):
    """Return a function from (y, x), in cells, to the color of the figure's pixel there."""
    figure = build_grid_figure(grid)
    board = next(shape for shape in figure.shapes if isinstance(shape, Group))
    image = Image.open(BytesIO(render_pngs([figure])[0])).convert("RGB")

    def get_pixel(y, x):
        point = board.offset + board.scale * 100 * complex(x, y)
        return "#" + bytes(image.getpixel((point.real, point.imag))).hex()

    return get_pixel


@pytest.mark.parametrize("show", GRID_MODES)
def test_each_view_has_the_shades_of_the_page(show):
    session = create_session("book", show)
    get_pixel = build_color_sampler(draw_session(session))
    shades = np.frombuffer(b64decode(get_page_cells(session)["shades"]), np.uint8).reshape(3, 4, -1)
    points = [(0.07, 0.75), (0.7, 0.93), (0.95, 0.25), (0.7, 0.07)]  # in the wedge of each action
    for row, column in (0, 0), (0, 2), (1, 1), (1, 2), (2, 3):
        for shade, (y, x) in zip(shades[row, column], points, strict=False):
            assert get_pixel(row + y, column + x) == get_palette()[shade]


def test_the_shades_run_through_the_colours_of_the_theme():
    assert [get_palette()[shade] for shade in (0, 100, 200)] == [
        get_color("low-2"),
        "#ffffff",
        get_color("high-2"),
    ]
    assert f"--high-2:var(--light, {get_palette()[200]})" in build_theme_css()


def test_an_arrow_points_along_the_best_move():
    get_pixel = build_color_sampler(draw_session(create_session(World([["S", "G"], [".", "#"]]), "exact")))
    assert get_pixel(0.4, 0.35) == "#ffffff" != get_pixel(0.28, 0.5)  # a shaft from left to right
    assert get_pixel(0.32, 0.63) == "#ffffff" != get_pixel(0.32, 0.37)  # with its head on the right
    assert get_pixel(1.55, 0.5) == "#ffffff" != get_pixel(1.4, 0.35)


def test_arrows_are_as_long_as_their_probabilities():
    probabilities = np.uint8([[0, 170, 85, 0], [0, 0, 0, 0]])
    cells = Cells(np.uint8([[100], [100]]), [], {"bold": np.uint8([0b110, 0])}, probabilities)
    (path,) = Board(GridDrawing(World([["S", "G"]]), cells)).build_arrows(1, None)
    right, down = (tip - tail for tail, tip in path.subpaths[::2])
    assert right.imag == down.real == 0 and right.real > down.imag > 0


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_has_the_labels_of_the_page_in_every_view(algorithm):
    session = create_session("book", steps=300, algorithm=algorithm)
    for show in GRID_MODES:
        session.set_display(show=show)
        labels = [label for label in get_page_cells(session)["labels"].split("|") if label]
        assert labels or (show == "visits" and not session.run.facts.has_agent)
        texts = read_svg_texts(render_grid(draw_session(session), agent=(0, 0)))
        assert "|".join(labels) in "|".join(texts)


def test_the_arrows_that_an_improvement_changed_are_highlighted():
    settings = {"algorithm": "policy-iteration", "evaluation_sweeps": 2}
    before, after = (render_grid(draw_session(create_session("book", steps=n, **settings))) for n in (2, 3))
    assert get_color("q") in after and get_color("q") not in before


def test_a_blank_grid_has_only_the_world():
    svg = render_grid(build_blank_grid(load_world("book"), part_count=4))
    assert set(read_svg_texts(svg)) == {"S", "★ +1", "✕ −1"}


@pytest.mark.parametrize("name", ["book", "cliff"])
def test_a_blank_grid_colors_the_cells_that_have_no_value(name):
    world = load_world(name)
    is_terrain = build_blank_grid(world).cells.shades > UNVISITED_SHADE
    assert is_terrain.ravel().tolist() == np.isnan(Run(world).values).ravel().tolist()


def test_the_agent_and_its_traces_are_drawn_only_on_request():
    grid = draw_session(create_session("cliff", steps=30, algorithm="q-lambda", epsilon=0))
    for color in get_color("agent"), get_color("q"):
        assert color in render_grid(grid, agent=(1, 2)) and color not in render_grid(grid)


def test_losses_are_hatched_where_no_number_tells_them_from_gains():
    def read_texts(side):
        world = World([["G", *"." * (side - 1)], *["." * side] * (side - 1)], step_reward=-0.05)
        return read_svg_texts(render_grid(build_grid(Run(world), solve(world), "exact")))

    assert "below 0" in read_texts(41) and "below 0" not in read_texts(20)


def test_a_shape_on_the_page_has_its_class_and_only_the_colors_that_differ():
    ring = STYLES["ring"]
    plain, recolored = (
        fromstring(render_shapes(Path([[0, 1j]], style))) for style in (ring, ring._replace(stroke="pit"))
    )
    assert plain.attrib == {"class": "ring", "d": "M0 0 0 1"}
    assert recolored.get("style") == "stroke:var(--pit)"
    assert ".ring {stroke:var(--goal);stroke-width:6}" in build_theme_css()


def test_a_chart_tells_its_series_apart_without_colour_and_keeps_words_as_text():
    x = np.arange(1.0, 5)
    lines = [
        Line(x, x * n, f"series-{n}", f"{SPECIAL_CHARACTERS}{n}", band=(x, x + 1), dots=True)
        for n in range(10)
    ]
    chart = build_chart("Title\0", "episode", lines, [Level(3, "best", "best: 3")], [(2, "α 0.1")])
    svg = render_svg(build_chart_figure(chart))
    assert SPECIAL_CHARACTERS not in chart.render_html()
    assert {"Title ", "episode", "best: 3", "α 0.1", *(line.label for line in lines)} <= set(
        read_svg_texts(svg)
    )
    drawn = [path for path in fromstring(svg).iterfind(".//{*}path") if path.get("stroke-width") == "2"]
    for attribute in "stroke", "stroke-dasharray":
        assert len({path.get(attribute) for path in drawn}) == 10
