"""Runs and sweeps as CSV text. Fields are numbers and fixed words, so none is a spreadsheet formula."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from itertools import batched
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcore.algorithms import load_plugins
from qcore.algorithms.expression import ExpressionMemory
from qcore.algorithms.n_step import TransitionBuffer
from qcore.env.dynamics import FloatArray, get_action_mask
from qcore.env.world import ACTIONS, Action, Position
from qcore.experiments import Sweep, compute_band
from qcore.job import BatchSizer, Job, finish
from qcore.learning.agent import UpdateKind
from qcore.learning.policy import DRIVEN, EXPLORED
from qcore.run.run import Run
from qcore.run.update import Update, can_slip, decode_action
from qcore.settings import get_world_settings

MAX_UPDATES = 100_000
ROWS_PER_SLICE = 2000
BATCH_SECONDS = 0.008  # long enough to amortize numpy's overhead in `_format_logged_updates`
LOGGED_FIELD_COUNT = 15  # of `EpisodeLog.updates`

_POSITION_COLUMNS = "row", "column", "next_row", "next_column"
_FIELDS = (
    *("action", "went", "explored", "driven", "reward", "terminated", "truncated"),
    *("algorithm", "kind", "alpha", "gamma", "old", "future", "target", "td_error", "new"),
)
_read_fields = attrgetter(*_FIELDS)
_LABEL_COLUMNS = "cell", "next_cell", "updated_cell", "updated_action"
_LAYER_COLUMNS = "layer", "next_layer", "updated_layer"
_read_layers = attrgetter(*_LAYER_COLUMNS)


def q_csv(run: Run) -> str:
    """Return a row for each state and action of `run`, with `value` and `chance` if it keeps V."""
    return finish(iter_q_csv(run))


def iter_q_csv(run: Run) -> Job[str]:
    """Return a job that does the work of `q_csv`. It reads `run` in its first slice only."""
    dynamics, space = run.learner.dynamics, run.world.state_space
    states, actions = (axis.tolist() for axis in np.nonzero(get_action_mask(dynamics)))
    mask = space.to_grid(get_action_mask(dynamics))
    rows, columns = (axis[states].tolist() for axis in space.get_coordinates())
    table: dict[str, Iterable[Any]] = {  # the iterators are consumed in slices
        "row": rows,
        "column": columns,
        "action": (decode_action(dynamics, *pair) for pair in zip(states, actions, strict=True)),
        "q": run.q[mask].tolist() if run.facts.has_q else [""] * len(rows),
        "visits": run.visits[mask].tolist(),
        "cell": map(_format_cell, zip(rows, columns, strict=True)),
    }
    if run.facts.has_v:
        table["value"] = space.to_states(run.values)[states].tolist()
        table["chance"] = run.chances[mask].tolist()
    if run.world.pickups:
        table["layer"] = list(map(space.get_layer, states))
    parts = [format_csv([tuple(table)])]
    for lines in batched(zip(*table.values(), strict=True), ROWS_PER_SLICE, strict=False):
        yield
        parts.append(format_csv(lines))
    return "".join(parts)


def episodes_csv(run: Run) -> str:
    """Return a row for each logged episode of `run` or, for a planner, for each logged sweep."""
    if planning := run.planning:
        points = zip(planning.ks.tolist(), planning.changes.tolist(), strict=True)
        return format_csv([("k", "largest_change"), *points])
    lines = zip(range(1, run.episodes + 1), run.lengths.tolist(), run.returns.tolist(), strict=False)
    return format_csv([("episode", "steps", "return"), *lines])


def updates_csv(run: Run, max_steps: int = MAX_UPDATES) -> Job[str]:
    """Return a job that replays the last `max_steps` steps of `run`, a row each. It uses a fork."""
    first = max(0, run.steps - max_steps)
    return _replay_to_csv(run.fork_run(first), first, run.steps)


def updates_note(run: Run, max_steps: int = MAX_UPDATES) -> str:
    """Return a notice if `updates_csv(run, max_steps)` omits the first steps; otherwise an empty string."""
    if run.steps <= max_steps:
        return ""
    first = run.steps - max_steps + 1
    return f"The file has the latest {max_steps:,} updates, from step {first:,}. Rewind for earlier ones."


def sweeps_csv(sweeps: Iterable[Sweep], setting: str | None = None) -> str:
    """Return a row of means and 95% bands per episode, or step, of `sweeps`. `setting` adds its column."""
    keys = ["algorithm", *([setting] if setting and setting != "algorithm" else [])]
    tables = [(sweep, _compute_mean_columns(sweep)) for sweep in sweeps]
    headers = list(dict.fromkeys(name for _, table in tables for name in table))
    lines: list[Sequence[Any]] = [(*keys, "seeds", *headers)]
    for sweep, table in tables:
        values = get_world_settings(sweep.world) | sweep.settings._asdict()
        labels, missing = [values[key] for key in keys], np.full(sweep.length, np.nan)
        cells = np.array([table.get(name, missing) for name in headers], object).T
        cells[cells != cells] = ""  # NaN
        lines += [(*labels, sweep.completed_seeds, *line) for line in cells.tolist()]
    return format_csv(lines)


def _compute_mean_columns(sweep: Sweep) -> dict[str, Any]:
    """Return the columns by header, each with a value for every episode or step."""

    def build_band_columns(name: str, numbers: Iterable[Any]) -> dict[str, Any]:
        return dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))

    table: dict[str, Any] = {sweep.unit: np.arange(1, sweep.length + 1)}
    if sweep.unit == "episode":
        table |= {"steps": compute_band(sweep.lengths).mean, **build_band_columns("return", sweep.learning)}
    greedy_stats = np.full((4, sweep.length), np.nan)
    greedy_stats[:, sweep.checks - 1] = *sweep.greedy, compute_band(sweep.greedy_ended).mean
    table |= build_band_columns("greedy_return", greedy_stats[:3]) | {"greedy_ended": greedy_stats[3]}
    for measure in sweep.measures:
        if sweep.get_unit(measure) == sweep.unit:
            table |= build_band_columns(measure, compute_band(sweep.samples(measure)))
    return table


def _replay_to_csv(fork: Run, first: int, last: int) -> Job[str]:
    yield from fork.iter_advance(first - fork.steps)
    extra_columns = {"earlier_steps_left_out": first} if first else {}
    edits = [change.value for change in fork.changes + fork.pending_changes if change.name == "world"]
    layer_columns = _LAYER_COLUMNS if any(world.pickups for world in (fork.origin.world, *edits)) else ()
    header = "step", "episode", *_POSITION_COLUMNS, *_FIELDS, *_LABEL_COLUMNS, *layer_columns, *extra_columns
    parts = [format_csv([header])]
    # A template is twice as fast as csv.writer, which scans every field for commas. Only labels have any.
    fields = ["%s"] * (2 + len(_POSITION_COLUMNS) + len(_FIELDS)) + ['"%s"'] * len(_LABEL_COLUMNS)
    template = ",".join([*fields, *["%s"] * len(layer_columns), *map(str, extra_columns.values())]) + "\n"

    log = np.zeros((ROWS_PER_SLICE, LOGGED_FIELD_COUNT))
    fork.learner.log = fork.learner.log._replace(updates=log)
    suffix = "".join(f",{value}" for value in extra_columns.values()) + "\n"

    def write_batch(steps: int) -> int:
        start, next_change = (
            fork.steps,
            min((change.step for change in fork.pending_changes[:1]), default=last),
        )
        steps = min(steps, len(log), last - start, max(1, next_change - start))
        if steps and start < next_change and _is_fully_logged(fork):
            finish(fork.iter_advance(steps))
            indices = np.arange(start, fork.steps)
            parts.append(
                _format_logged_updates(fork, indices, log[indices % len(log)], bool(layer_columns), suffix)
            )
        else:
            episode = fork.episodes + 1
            for update in fork.stepping(steps):
                layers = _read_layers(update) if layer_columns else ()
                parts.append(template % (_build_update_row(update, episode) + layers))
                episode = fork.episodes + 1
        return fork.steps - start

    for _ in BatchSizer().run_batches(write_batch, BATCH_SECONDS):
        yield
    return "".join(parts)


def _is_fully_logged(run: Run) -> bool:
    """Return whether `EpisodeLog.updates` holds all of a row, so that it needs no `UpdateDetails`."""
    is_custom = run.rule or run.facts.make_python_loop or run.settings.algorithm in load_plugins()
    return not (is_custom or isinstance(run.learner.agent.memory, TransitionBuffer | ExpressionMemory))


def _format_logged_updates(
    run: Run, step_indices: NDArray[Any], log: FloatArray, has_layers: bool, suffix: str
) -> str:
    """Return the text of `_build_update_row` for each row of `log`, formatting each distinct value once."""
    space, dynamics, names = (
        run.world.state_space,
        run.learner.dynamics,
        np.array([*map(str, ACTIONS)], object),
    )
    episode, state, action, selection, outcome = log[:, :5].T.astype(np.int64)
    next_state, terminated, truncated, kind = log[:, 6:10].T.astype(np.int64)
    is_exit, states = dynamics.action_counts[state] == 1, np.array([state, next_state])
    action_names = np.where(is_exit, str(Action.EXIT), names[action])
    slipped = (outcome > 0) & _map_distinct(partial(can_slip, run.world), state).astype(bool)
    went = np.where(slipped, names[dynamics.direction[action, outcome]], action_names)
    with np.errstate(all="ignore"):  # diverged weights overflow
        floats = np.array([log[:, 5], *log[:, 10:14].T, log[:, 13] - log[:, 11], log[:, 14]])
    reward, alpha, *values = _map_distinct(repr, floats)
    flags = np.array([selection == EXPLORED, selection == DRIVEN, terminated, truncated])
    explored, driven, *endings = np.array(["False", "True"], object)[flags]
    positions = _map_distinct(lambda index: "{},{}".format(*space.decode_state(index)), states)
    labels = _map_distinct(lambda index: f'"{_format_cell(space.decode_state(index))}"', states)
    positions[1, is_exit], labels[1, is_exit] = ",", '""'
    layers = _map_distinct(str, states // space.cell_count)[[0, 1, 0]] if has_layers else ()
    columns = (
        *(
            np.array([*map(str, (step_indices + 1).tolist())], object),
            _map_distinct(str, episode + 1),
            *positions,
        ),
        *(action_names, went, explored, driven, reward, *endings),
        _map_distinct(lambda index: f"{run.settings.algorithm},{tuple(UpdateKind)[index]}", kind),
        *(alpha, np.full(len(log), str(run.settings.gamma), object), *values, *labels, labels[0]),
        *(np.full(len(log), '""', object) if run.facts.has_v else '"' + action_names + '"', *layers),
    )
    return suffix.join(map(",".join, np.array(columns).T.tolist())) + suffix


def _map_distinct(function: Callable[[Any], object], values: NDArray[Any]) -> NDArray[Any]:
    """Apply `function` once to each distinct bit pattern of the 64-bit `values`, so that −0.0 is not 0.0."""
    distinct, inverse = np.unique(values.view(np.int64), return_inverse=True)
    return np.array([*map(function, distinct.view(values.dtype).tolist())], object)[inverse]


def _build_update_row(update: Update, episode: int) -> tuple[Any, ...]:
    positions = *update.state, *(update.next_state or ("", ""))
    names = _format_cell(update.state), _format_cell(update.next_state), _format_cell(update.updated_state)
    return update.step, episode, *positions, *_read_fields(update), *names, update.updated_action or ""


@lru_cache(maxsize=1024)
def _format_cell(position: Position | None) -> str:
    """Format `position` as the page does, counting from 1."""
    return f"row {position[0] + 1}, column {position[1] + 1}" if position else ""


def format_csv(lines: Iterable[Sequence[Any]]) -> str:
    """Return `lines` as CSV text."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(lines)
    return text.getvalue()
