"""Prepare a widget: its opening frame, and a memory image with which it runs without Python."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

import numpy as np

from gridq.drawing import cells
from gridq.drawing.fields import ARROW_KINDS, build_field
from gridq.drawing.grid import get_scaled_mask
from gridq.export import standalone
from gridq.export.document import compress_json
from gridq.session.rate_controller import IMPROVING, STEP_SECONDS, get_phase
from gridq.session.session import RESTART_SETTINGS, Session
from gridq.settings import DISPLAY_NAMES, PARTS, SETTING_PARTS, Display
from gridq.sharing.limits import MAX_COST
from gridq.sharing.link import IGNORED_PREFIXES, PARAMETER_NAMES, parse_query, read_link
from gridq.sharing.scene import Scene
from gridq.templates import render_macro
from gridq.text.numbers import COMPACT_FORMATS
from gridq.ui.layout import render_layout
from gridq.ui.learn.controls import PRIMARY_SETTINGS
from gridq.ui.learn.grid import Grid
from gridq.ui.learn.playback_controls import COUNTS_HTML, STATUS_HTML, render_speed
from gridq.ui.page import Page
from qcore import Run, Solution, World, kernels
from qcore.algorithms import ALGORITHMS
from qcore.catalog import DEFAULT_WORLD, built_in
from qcore.run import UpdateKind
from qcore.settings import ABOUT, DEFAULTS, TYPES, Settings
from qcore.validation import FALSE_VALUES, TRUE_VALUES, UNBOUNDED, InputError, format_mismatch
from qcore.verdict import Reason, Verdict, get_reward_signs

# The numeric settings that change a run in progress.
LIVE_SETTINGS = [it for it in Settings._fields if TYPES[it] in (int, float) and it not in RESTART_SETTINGS]
DISPLAY_PARAMETERS = (
    *DISPLAY_NAMES,
    "play",
    "step",
    "pick",
    "stage",
)  # not part of a prepared run
HTML_ATTRIBUTE = re.compile(r"id|class|style|title|lang|dir|hidden|slot|role|tabindex|(data|aria)-.*")


def build_links(attributes: Mapping[str, str]) -> list[str]:
    """Return the query strings to prepare for a `<gridq-widget>`: its own, and that of any second learner.

    Raises:
        InputError: An attribute is unknown or has an invalid value.
    """
    parameters = {name: value for name, value in attributes.items() if not HTML_ATTRIBUTE.fullmatch(name)}
    versus, labels = parameters.pop("versus", ""), parameters.pop("labels", "{}")
    try:
        are_valid = all(isinstance(label, str) for label in json.loads(labels).values())
    except ValueError, AttributeError:
        are_valid = False
    if not are_valid:
        raise InputError(format_mismatch("labels", 'JSON such as {"Play": "Abspielen"}', labels))
    first = parse_query(urlencode(parameters))
    links = [urlencode(first), *([urlencode(first | parse_query(versus))] if versus else [])]
    for link in links:
        parse_link(link, built_in(DEFAULT_WORLD), {})
    return links


def parse_link(link: str, world: World, settings: dict[str, Any]) -> Scene:
    """Return the scene of `link`, given a default `world` and `settings`. Raises InputError at a mistake."""
    scene, errors = read_link(link, world, settings)
    if errors:
        raise InputError(f"In the link {link!r:.80}: {' '.join(errors)}")
    return scene


def _describe_parameters(settings: dict[str, Any]) -> dict[str, Any]:
    """Return what static/export/parameters.js needs to read a link, given the export's default `settings`."""
    specs: dict[str, dict[str, Any]] = {name: {} for name in (*PARAMETER_NAMES, *TYPES)}
    for name, spec in ABOUT.items():
        specs[name] = {"isSetting": True, "isLive": name in LIVE_SETTINGS, "label": spec.label}
        specs[name]["default"] = (DEFAULTS | settings).get(name)
        if TYPES[name] in (int, float):
            specs[name] |= {"low": spec.low, "high": spec.high, "isInteger": TYPES[name] is int}
    for name in "world", *RESTART_SETTINGS:
        specs[name]["restartsRun"] = True
    for name in DISPLAY_NAMES:
        choices = getattr(Display.param[name], "objects", None)
        specs[name] = {"default": Display.param[name].default, "choices": choices}
    specs["algorithm"]["choices"] = list(ALGORITHMS)
    specs["parts"]["choices"] = [*PARTS, "grid", "none", *SETTING_PARTS]
    specs["step"] = {"low": 0, "high": 2**53 - 1, "isInteger": True}
    specs["play"] = {"default": False}
    for name in DISPLAY_PARAMETERS:
        specs[name]["isDisplay"] = True
    return {"specs": specs, "ignored": IGNORED_PREFIXES, "booleans": [FALSE_VALUES, TRUE_VALUES]}


def _describe_formats() -> dict[str, Any]:
    """Return the page's templates and formats that static/export/standalone.js fills in."""
    return {
        "status": STATUS_HTML.format(counts=COUNTS_HTML, details="{details}"),
        "notice": render_macro("page/fragments.notice", "{text}"),
        "playLabels": [render_speed(is_playing, 1)["play_label"] for is_playing in (False, True)],
        "labels": COMPACT_FORMATS,
        "primary": PRIMARY_SETTINGS,
        "haltedKind": list(UpdateKind).index(UpdateKind.HALTED),
        "stepSeconds": STEP_SECONDS,
    }


def prepare_links(
    links: Iterable[str], world: World, settings: dict[str, Any], add_file: Callable[[bytes], str]
) -> dict[str, Any]:
    """Return the data of an export's widgets, given its default `world` and `settings`.

    `add_file` stores a prepared widget and returns its name. A lesson or a figure is only validated.
    """
    widgets = {}
    for link in links:
        parse_link(link, world, settings)
        parameters = parse_query(link)
        query = urlencode({name: parameters[name] for name in parameters if name not in DISPLAY_PARAMETERS})
        if query not in widgets and not parameters.keys() & {"lesson", "figure"}:
            fixed_query = urlencode({name: parameters[name] for name in parameters.keys() - LIVE_SETTINGS})
            defaults = parse_link(fixed_query, world, settings).settings._asdict()
            widgets[query] = {
                "query": query,
                "file": add_file(compress_json(prepare_widget(parse_link(query, world, settings)))),
                "defaults": {name: defaults[name] for name in LIVE_SETTINGS},
            }
    return {
        "widgets": list(widgets.values()),
        "parameters": _describe_parameters(settings),
        "formats": _describe_formats(),
        "stage": render_layout(whole_page=True),
        "waiting": render_macro("export/widgets.waiting"),
    }


def prepare_widget(scene: Scene) -> dict[str, Any]:
    """Return the prepared widget of `scene` as JSON values. Its `run` is None if that needs Python."""
    page = Page(session := Session(scene.world, **scene.settings._asdict()))
    page.run_slice(0.0, math.inf)
    run, solution = Run(scene.world, keep_episodes=0, **scene.settings._asdict()), session.evaluator.solution
    assert solution
    fixed = (*run.learner.agent.memory.reset_settings, *["gamma"] * (run.policy == "optimal"))
    live_settings = [name for name in LIVE_SETTINGS if name not in fixed]
    is_replayable = not scene.future and all(name in live_settings for _, name, _ in scene.changes)
    is_replayable &= scene.page.get("tab", "learn") == "learn"
    can_run = kernels.AVAILABLE and not run.facts.make_python_loop and is_replayable
    return {
        "frame": {name: value for name, value in page.render_frame().items() if not name.startswith("kept")},
        "scene": replace(scene, page={}).to_document() | {"settings": scene.settings._asdict()},
        "page": {name: scene.page[name] for name in DISPLAY_PARAMETERS if name in scene.page},
        "run": _prepare_run(run, solution) | {"liveSettings": live_settings} if can_run else None,
    }


def _prepare_run(run: Run, solution: Solution) -> dict[str, Any]:
    world, spec, image = run.world, run.facts, kernels.MemoryImage()
    dynamics, agent, log, now, *_ = run.learner.get_arguments()
    state_count, cell_count, playback = len(agent.q), math.prod(world.shape), standalone.Playback()
    verdicts = _list_verdicts(run, solution)

    learner = {"dynamics": dynamics, "agent": agent, "log": log, "now": now}
    results = {index: f"now.{name}" for index, name in enumerate(now._fields)} | {-1: "update_kind"}
    image.add_kernel(
        "learn", run.learner.kernel, learner | {"last_step": 0, "last_episode": UNBOUNDED}, results
    )
    if spec.derive_q:
        refresher = kernels.Kernel(standalone.make_refresher(spec.behavior.refresh_q))
        image.add_kernel("refresh", refresher, {"agent": agent}, {})

    pace = {"playback": playback, "seconds": 0.0, "speed": 0.0, "cell_count": cell_count}
    results = _name_results(["due_steps"], ["rate", "carry", "tween_seconds", "paced_count"])
    image.add_kernel("pace", kernels.Kernel(standalone.take_due_steps), pace, results)

    shades, is_exit = cells.get_terrain_shades(world), cells.get_exit_mask(world)
    terrain = standalone.Terrain(
        world.shape, np.resize(shades, state_count), np.resize(is_exit, state_count), get_scaled_mask(world)
    )
    canvas = standalone.create_canvas(state_count, world.moves, len(log.trail))
    tables = standalone.Tables(
        agent.v.reshape(-1, 1) if spec.has_v else agent.q,
        agent.q if spec.has_q else agent.policy,
        agent.policy if spec.shows_chances else np.zeros((0, 0)),
        *(agent.visits, log.trail),
    )
    drawing = {"dynamics": dynamics, "tables": tables, "settings": run.settings, "now": now, "update_kind": 0}
    reference = _build_reference(run, solution, terrain, canvas, verdicts)
    drawing |= {"playback": playback, "terrain": terrain, "reference": reference, "canvas": canvas}
    results = _name_results(
        ["keyframe_count", "finding", "error"], ["updated_count", "phase", "limit", "drawn_steps"]
    )
    image.add_kernel("draw", kernels.Kernel(standalone.draw_run), drawing, results)

    legend = "−{limit}", "+{limit}", build_field("best", run, solution).label, "untried", "untried"
    return {
        "image": image.to_document(),
        "maxSteps": MAX_COST // spec.estimate_cost(run.settings),  # of a replay, which cannot be stopped
        "verdicts": verdicts,
        "legend": render_macro("drawing/layers.legend", *legend),
        "layerFrames": [_render_layer(run, layer) for layer in range(world.state_space.layer_count)],
        "arrowKinds": ARROW_KINDS[: 1 if spec.shows_chances else None]
        * (cell_count <= cells.MAX_ARROW_CELLS),
        "hasLabels": cell_count <= cells.MAX_LABELED_PARTS,
    }


def _render_layer(run: Run, layer: int) -> dict[str, str]:
    """Return the outputs that depend on the agent's `layer`."""
    session = Session(run.world, **run.settings._asdict())
    learner = session.run.learner
    learner.now = learner.now._replace(state=run.world.state_space.encode_state(run.state, layer))
    frame = Grid(session).render_frame()
    return {name: frame[name] for name in ("terrain", "layers", "table")}


def _name_results(outputs: list[str], playback_fields: list[str]) -> dict[int, str]:
    return dict(enumerate(outputs + [f"playback.{name}" for name in playback_fields]))


def _list_verdicts(run: Run, solution: Solution) -> list[tuple[str | None, str]]:
    """Return the kind and the text of each finding in standalone.py. A text may contain `{actual}`."""

    def describe_reason(reason: Reason, *, is_global: bool = True) -> tuple[str, str]:
        verdict = Verdict(reason, is_global=is_global, is_stochastic=run.facts.policy == "learned")
        verdict = verdict._replace(is_typed_rule=run.facts.has_expression)
        return verdict.kind, verdict.text

    policies = [
        describe_reason(Reason.MAY_LOOP),
        describe_reason(Reason.TIED_AT_START),
        ("suboptimal", "the policy is not optimal yet"),  # to say why would need the solver
        *(describe_reason(Reason.OPTIMAL, is_global=is_global) for is_global in (True, False)),
    ]
    if solution.epsilon:
        policies = 3 * [describe_reason(Reason.SUBOPTIMAL_SOFT)] + 2 * [describe_reason(Reason.OPTIMAL_SOFT)]
    divergence = Reason.DIVERGED if run.facts.derive_q else Reason.HALTED
    values = Reason.EXACT_VALUES.value, Reason.SMALL_ERROR.value, Reason.LARGE_ERROR.value
    return [(None, ""), divergence.value, Reason.UNREWARDED.value, Reason.LOOPS.value, *policies, *values]


def _build_reference(
    run: Run,
    solution: Solution,
    terrain: standalone.Terrain,
    canvas: standalone.Canvas,
    verdicts: list[tuple[Any, str]],
) -> standalone.Reference:
    dynamics, to_states = run.learner.dynamics, run.world.state_space.to_states
    values = to_states(solution.values).copy()
    best, policy = (
        np.packbits(to_states(table) > 0, 1, bitorder="little").ravel()
        for table in (solution.best, solution.policy)
    )
    should_end = standalone.follow_actions(dynamics, policy, canvas.queue.copy(), canvas.is_reached.copy())
    is_free = (dynamics.reward >= 0) & ~dynamics.terminated
    is_decidable = not (np.isinf(values).any() or solution.undecided.any())
    positive, negative = get_reward_signs(run.world)
    has_fixed_policy = run.facts.has_fixed_policy
    return standalone.Reference(
        *(run.gamma, run.facts.on_policy, run.epsilon, run.epsilon_power),
        peak=float(abs(values[terrain.is_scaled & np.isfinite(values)]).max(initial=0.0)),
        is_predictor=has_fixed_policy,
        values=values if has_fixed_policy and is_decidable else np.zeros(0),
        best=best if is_decidable and run.gamma and not has_fixed_policy else np.zeros(0, np.uint8),
        should_end=should_end or bool(solution.epsilon and dynamics.terminated.any()),
        has_step_costs=not is_free[dynamics.action_counts > 0].any(),
        is_rewarded=np.ascontiguousarray(positive if positive.any() else negative),
        has_both_signs=bool(positive.any() and negative.any()),
        phases=np.array([get_phase(kind) if kind else IMPROVING for kind, _ in verdicts], np.int64),
    )
