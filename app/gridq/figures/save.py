"""`gridq.save_figure`: from a world, a run or a solution to a file."""

import math
from collections.abc import Mapping
from functools import partial
from os import PathLike
from pathlib import Path

from gridq import output
from gridq.drawing.chart import Chart
from gridq.drawing.chart_figure import build_chart_figure
from gridq.drawing.curves import TITLES, RunCurves, list_measures, select_measure
from gridq.drawing.display_list import Figure
from gridq.drawing.grid import ColorScale, build_blank_grid, build_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.overlay import build_highlight, build_highlights
from gridq.figures import SUFFIXES, formats
from gridq.figures.sessions import create_session, wait_for_solution
from gridq.session.sampler import Sampler
from gridq.session.session import REWARD, Session
from gridq.settings import GRID_MODES, read_display
from gridq.sharing.scene import Scene
from qcore import Run, Solution, Sweep, World
from qcore.env import Position
from qcore.validation import InputError, parse_choice, validate_integer
lazy from gridq.figures.animation import render_gif
lazy from gridq.figures.sweeps import build_sweeps_figure

CURVE = "curve"
EXACT_VIEWS = {"best": "exact", "all": "exact-all", "exact": "exact", "exact-all": "exact-all"}


def save_figure(
    subject: World | Run | Solution | Scene | Sweep | Mapping[str, Sweep],
    file: str | PathLike[str],
    show: str | None = None,
    *,
    blank: bool = False,
    path: bool | None = None,
    agent: bool | None = None,
    outlines: bool = False,
    measure: str | None = None,
    pick: Position | None = None,
    layer: int | None = None,
) -> None:
    """Write the grid, or a run's curve, as .svg, .png, .pdf or .tex, or a whole run as a .gif.

    Args:
        subject: What to draw. A sweep, or a dict from labels to sweeps, gives the charts of their means.
        file: The path to write. Its suffix selects the format.
        show: A view of the grid ("best", "all", "exact", "exact-all", "error" or "visits"), or "curve".
        blank: Leave the cells empty, to be filled in by hand.
        path: Draw the greedy path. By default, only if a scene has it.
        agent: Draw the agent, with its traces or plans. By default, only in a GIF.
        outlines: Outline the cells of the latest update.
        measure: What the curve shows: "steps", "return", "error", "reward" or "change".
        pick: The (row, column), from 0, of a cell whose values the curve shows instead.
        layer: The layer to draw, in a world with pick-ups. By default, the agent's or a scene's.

    Raises:
        InputError: An option does not apply to `subject`, or `file` cannot be written.
        TypeError: `subject` has none of the types above.
    """
    file = Path(file)
    suffix = file.suffix.lower()
    if isinstance(subject, Sweep | Mapping):
        if any((show not in (None, CURVE), blank, path, agent, outlines, measure, pick, layer)):
            raise InputError("The chart of a sweep has no options. Give its measure to qcore.sweep.")
        validate_figure(file, CURVE)
        output.write_files({file: formats.encode_figure(build_sweeps_figure(subject), suffix)})
        return
    show = validate_figure(file, show, blank, measure, pick)
    _validate_subject(subject, suffix, show)

    if isinstance(subject, World) and show in (None, "best", "all"):
        if path:
            raise InputError('A world has no path of its own. Add show="exact" for the best one.')
        blank = True
    if isinstance(subject, Solution):
        show = EXACT_VIEWS[show or "best"]
    session = create_session(subject)
    display: dict[str, object] = {
        "show": None if show == CURVE else show,
        "path": bool(path) if blank else path,
    }
    if layer is not None:
        display["layer"] = validate_integer("layer", layer, session.run.world.state_space.layer_count - 1)
    session.set_display(
        **{name: read_display(name, value) for name, value in display.items() if value is not None}
    )
    if show == "visits" and not session.run.facts.has_agent:
        raise InputError(f"{session.run.facts.label} has no agent, and so no visits to show.")
    scale = ColorScale(subject.page.get("grid") if isinstance(subject, Scene) else None)
    agent = suffix == ".gif" if agent is None else agent
    build_figure = partial(_build_grid_figure, session, scale, blank, agent, outlines, suffix == ".gif")
    if show == CURVE:
        data = formats.encode_figure(build_chart_figure(_build_curve(session, measure, pick)), suffix)
    elif suffix == ".gif":
        data = render_gif(session, build_figure)
    else:
        data = formats.encode_figure(build_figure(), suffix)
    output.write_files({file: data})


def validate_figure(
    file: Path,
    show: str | None,
    blank: bool = False,
    measure: str | None = None,
    pick: Position | None = None,
) -> str | None:
    """Raise InputError for options that no subject accepts. Return the canonical name of `show`."""
    if (suffix := file.suffix.lower()) not in SUFFIXES:
        raise InputError(f"A figure's name must end in {', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")
    show = None if show is None else parse_choice("show", show, *GRID_MODES, CURVE)
    if show == CURVE and (blank or suffix == ".gif"):
        raise InputError(f"Only the grid can be {'blank' if blank else 'a GIF'}, not the curve.")
    if (measure, pick) != (None, None) and show != CURVE:
        raise InputError("A measure or a picked cell is for the curve. Show the curve, or leave them out.")
    if measure is not None and pick is not None:
        raise InputError("The curve is of a measure or of a picked cell. Give only one of them.")
    output.check_files(file)
    return show


def _validate_subject(subject: object, suffix: str, show: str | None) -> None:
    if not isinstance(subject, World | Run | Solution | Scene):
        raise TypeError(f"A figure is of a World, a Run, a Solution or a Sweep, not of {subject!r:.40}.")
    if isinstance(subject, World | Solution):
        kind = "world" if isinstance(subject, World) else "solution"
        if suffix == ".gif":
            raise InputError(f"A GIF shows a run as it learns, and this is a {kind}. Choose .png for it.")
        if show and show not in EXACT_VIEWS:
            raise InputError(f"Only a run has the view {show!r}. A {kind} has {', '.join(EXACT_VIEWS)}.")


def _build_curve(session: Session, measure: str | None, pick: Position | None) -> Chart:
    run = session.run
    if measure is not None and (measure := parse_choice("measure", measure, *TITLES)) not in list_measures(
        run
    ):
        raise InputError(f"This run has no curve of {measure!r}. Leave the measure out, for its usual one.")
    if pick is not None:
        (row, column), (rows, columns) = pick, run.world.shape
        if row not in range(rows) or column not in range(columns):
            raise InputError(f"The picked cell is outside the world of {rows} rows and {columns} columns.")
        if math.isnan(run.values[run.world.state_space.get_index((row, column), session.displayed_layer)]):
            raise InputError("The agent never stands in the picked cell, so it has no values to chart.")
    session.run_slice(0.0, math.inf)
    position = session.selected_cell if pick is None else (pick[0], pick[1])
    curves = RunCurves(
        session, measure or position or select_measure(run, session.display.measure), Sampler()
    )
    curves.run_slice(math.inf)
    return curves.build_chart()


def _build_grid_figure(
    session: Session, scale: ColorScale, blank: bool, agent: bool, outlines: bool, has_caption: bool
) -> Figure:
    run, displayed, display = session.run, session.displayed_run, session.display
    if display.path or not blank:
        wait_for_solution(session)
    solution, layer = session.evaluator.solution, session.displayed_layer
    limit = scale.fit_limit(displayed, solution, display.show, is_locked=display.lock)
    grid = build_grid(
        displayed,
        solution,
        display.show,
        limit,
        path=display.path,
        memory=not session.held_update,
        layer=layer,
    )
    if blank:
        part_count = run.world.moves if display.show in ("all", "exact-all") else 1
        grid = build_blank_grid(run.world, (), part_count, layer)._replace(route=grid.route)
    highlights = [*build_highlights(run, session.stage, layer)] if outlines else []
    if outlines and session.selected_cell:
        highlights.append(build_highlight(session.selected_cell, "picked"))
    caption = (f"Episode {run.episodes:,} · " * run.facts.has_agent + f"Step {run.steps:,}") * has_caption
    has_agent = agent and run.facts.has_agent and layer == session.agent_layer
    position = (run if session.stage >= REWARD else displayed).state if has_agent else None
    return build_grid_figure(grid, agent=position, highlights=highlights, caption=caption)
