"""The values and arrows of each cell, for each view in `GRID_MODES`."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcore import Run
from qcore.env import BoolArray, FloatArray
from qcore.exact import Solution
from qcore.kernels import register_jitable
from qcore.run import UpdateKind
from qcore.verdict import errors_of

ARROW_KINDS = "bold", "faint", "dot"
SETTLED_TOLERANCE = 0.005  # a converged planner's smaller error is its stopping rule's residue, drawn as 0
MIN_ARROW_PROBABILITY = 0.02  # a less likely move gets no arrow


class Field(NamedTuple):
    """Tables are [cell, part], with NaN for nothing. A cell is one part, or has one for each action."""

    values: FloatArray
    known: BoolArray
    arrows: dict[str, BoolArray]  # for each style, [cell, action]
    label: str
    probabilities: FloatArray | None = None  # [cell, action], where the arrows are as long as these


def build_field(show: str, run: Run, solution: Solution | None, layer: int = 0) -> Field:
    field = _build_state_field(show, run, solution)
    if run.world.state_space.layer_count == 1:
        return field
    values, known, arrows, label, probabilities = field
    cell_count = run.world.state_space.cell_count
    cells = slice(layer * cell_count, (layer + 1) * cell_count)
    arrows = {kind: mask[cells] for kind, mask in arrows.items()}
    return Field(
        values[cells], known[cells], arrows, label, None if probabilities is None else probabilities[cells]
    )


def _build_state_field(show: str, run: Run, solution: Solution | None) -> Field:
    """Return the field of all layers, with tables as [state, part]."""
    if show in ("best", "all", "visits"):
        return _build_learned_field(show, run)
    if not solution:
        nan_values = np.full((run.values.size, 1), np.nan)
        return Field(nan_values, np.isfinite(nan_values), {}, "solving…")
    name = "best ε-soft" if solution.epsilon else "exact"
    if show == "error":
        return _build_error_field(run, solution, f"{'V' if run.facts.has_v else 'Q'} − {name}")
    exact = _flatten_states(run, solution.values)
    if show == "exact-all":
        return _build_wedge_field(
            _flatten_states(run, solution.q), ~np.isnan(exact), f"{name} Q of each move"
        )
    arrows = _classify_arrows(_flatten_states(run, solution.best), exact, ~np.isnan(exact))
    if run.facts.has_fixed_policy:
        return Field(exact, ~np.isnan(exact), {}, "exact value of the policy")
    return Field(exact, ~np.isnan(exact), arrows, f"{name} value")


def _build_learned_field(show: str, run: Run) -> Field:
    spec, q0, visits = run.facts, run.settings.q0, _flatten_states(run, run.visits)
    if spec.has_v:
        values = _flatten_states(run, run.values)
        updated = (visits > 0) | (values != q0) | (not spec.has_agent)
    else:
        q = _flatten_states(run, run.q)
        values = np.fmax.reduce(q, axis=1, keepdims=True)
        updated = (visits > 0) | (abs(q - q0) > 0)  # planning and networks change values unvisited
    tried = np.asarray(updated.any(axis=1, keepdims=True))

    if show == "visits":
        visited = visits.sum(axis=1, keepdims=True)
        return Field(np.where(np.isnan(values), np.nan, visited), visited > 0, {}, "visits")
    if show == "all" and spec.has_q:
        return _build_wedge_field(_flatten_states(run, run.q), updated, "Q of each move")
    if show == "all":
        probabilities = _flatten_states(run, run.chances)
        has_choice = ~np.isnan(probabilities[:, 1:2])  # the 1 of `exit` would read as its reward
        return _build_wedge_field(np.where(has_choice, probabilities, np.nan), tried, "chance of each move")
    if spec.shows_chances or (run.has_drawn_policy and (spec.has_fixed_policy or not run.steps)):
        probabilities = np.nan_to_num(_flatten_states(run, run.chances))
        return Field(values, tried, {"bold": probabilities >= MIN_ARROW_PROBABILITY}, "V", probabilities)
    if spec.has_v:
        arrows = _classify_arrows(_flatten_states(run, run.arrows), values, tried)
        return Field(values, tried, _mark_changed_arrows(run, arrows), "V")
    return Field(values, tried, _classify_arrows(q == values, values, tried), "best Q")


def _build_error_field(run: Run, solution: Solution, label: str) -> Field:
    learned, errors = _build_learned_field("best", run), _flatten_states(run, errors_of(solution, run))
    has_settled = (planning := run.planning) and planning.has_settled
    errors = np.where(abs(errors) < (SETTLED_TOLERANCE if has_settled else 1e-9), 0.0, errors)
    if run.facts.has_fixed_policy:
        return Field(errors, ~np.isnan(errors), {}, label)
    arrows = _classify_arrows(_flatten_states(run, run.arrows), learned.values, learned.known)
    optimal = _flatten_states(run, solution.best)
    wrong = (arrows["bold"] | arrows["faint"]) & ~optimal
    arrows |= {"bold": arrows["bold"] & optimal, "faint": arrows["faint"] & optimal, "wrong": wrong}
    return Field(errors, ~np.isnan(errors), arrows, label)


def _build_wedge_field(table: FloatArray, known: BoolArray, label: str) -> Field:
    exits = np.isnan(table[:, 1:2])  # one action fills the cell
    known = np.where(exits, known.any(axis=1, keepdims=True), known) & np.ones(table.shape, bool)
    return Field(np.where(exits, table[:, :1], table), known, {}, label)


@register_jitable
def classify_action(is_best: Any, is_tied: Any, is_zero: Any, is_known: Any, is_first: Any) -> Any:
    """Return a flag for each of `ARROW_KINDS`. The arguments are numpy booleans or arrays of them.

    An arrow is bold where its cell has a value, and faint where it has none yet. If all actions also tie,
    the first action gets a dot instead.
    """
    is_blank = is_tied & is_zero
    has_arrow = is_best & is_known & ~is_blank
    return has_arrow & ~is_zero, has_arrow & is_zero, is_blank & is_known & is_first


def _classify_arrows(best: BoolArray, values: FloatArray, known: BoolArray) -> dict[str, BoolArray]:
    is_tied, is_first = best.all(axis=1, keepdims=True), np.arange(best.shape[1]) == 0
    return dict(zip(ARROW_KINDS, classify_action(best, is_tied, values == 0, known, is_first), strict=True))


def _mark_changed_arrows(run: Run, arrows: dict[str, BoolArray]) -> dict[str, BoolArray]:
    """Right after a policy improvement, give the arrows that it changed the kind "turned"."""
    update = run.last_update
    if not (update and update.kind == UpdateKind.IMPROVEMENT and (planning := run.planning)):
        return arrows
    changed = _flatten_states(run, planning.turned)
    unchanged = {style: mask & ~changed for style, mask in arrows.items()}
    return unchanged | {"turned": _flatten_states(run, run.arrows) & changed}


def _flatten_states[Table: NDArray[Any]](run: Run, table: Table) -> Table:
    """Reshape a table of `run` to [state, part], in Fortran order for a faster max over the parts."""
    return np.asfortranarray(table.reshape(run.world.state_space.state_count, -1))  # type: ignore[return-value]
