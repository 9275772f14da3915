"""Limits on the size of a written scene, and on the replay cost of a link, which a server executes."""

from contextlib import suppress
from dataclasses import replace
from math import prod

from gridq.sharing.change_log import Entry
from gridq.sharing.scene import MAX_BYTES, MAX_CHANGES, MAX_EDITED_CELLS, Scene
from qcore import kernels
from qcore.algorithms import get_algorithm
from qcore.env import MAX_PICKUPS
from qcore.run import MAX_BLOCKING_STATES
from qcore.settings import DEFAULTS, create_settings
from qcore.validation import MAX_CELLS, InputError

# Costs are in units of one Q-learning step.
MAX_COST, MAX_UNCOMPILED_COST = 500_000_000, 10_000_000  # with and without compiled kernels
EDIT_COST, CHANGE_COST = 100_000, 2000
SWEEP_STATES = 250  # a planner's step cost is multiplied once per this many states
REBUILD_STATE_COST = 100  # per state, of an edit, a table or a change of algorithm
SOLVE_COST, SOLVE_STATE_COST = 200_000, 2500  # of solving for `policy="optimal"`: fixed, and per state
INTERPRETED_FACTOR = 300  # of a stated transition, whose step is never compiled
FLAT_COST_CHANGES = ("alpha", "epsilon", "move")  # these never alter the cost of later steps


def serialize_scene(scene: Scene, max_bytes: int = MAX_BYTES) -> str:
    """Return the JSON of `scene`. Raises `InputError` if it exceeds `max_bytes` or a limit of the reader."""
    log = scene.changes + (scene.future.changes if scene.future else ())
    edits = [value for _, name, value in log if name == "world"]
    cell_count = max([prod(scene.world.shape), *(len(edit) for edit in edits if isinstance(edit, str))])
    is_replayable = len(log) <= MAX_CHANGES and len(edits) * cell_count <= MAX_EDITED_CELLS
    if not is_replayable or len((text := scene.to_json()).encode()) > max_bytes:
        raise InputError("This run has too many changes for a scene file. Download its Q-table instead.")
    return text


def is_within_budget(scene: Scene) -> bool:
    """Return whether a link can replay each of the scene's runs to its step."""
    return all(_fits_budget(replace(each, future=None)) for each in (scene, *_get_learners(scene)))


def truncate_scene(scene: Scene) -> Scene:
    """Return `scene`, without its future or its whole history if those exceed the budget."""
    if learners := _get_learners(scene):
        if not all(map(_fits_budget, learners)):
            learners = [learner.strip_history() for learner in learners]
        compare = scene.page["compare"] | {"learners": [learner.to_document() for learner in learners]}
        scene = replace(scene, page=scene.page | {"compare": compare})
    return next(filter(_fits_budget, (scene, replace(scene, future=None))), None) or scene.strip_history()


def _get_learners(scene: Scene) -> list[Scene]:
    """Return the scenes of the Compare tab's two runs, or [] if they are absent or invalid."""
    match scene.page:
        case {"compare": {"learners": [first, second]}}:
            with suppress(InputError):
                return [Scene.from_document(first), Scene.from_document(second)]
    return []


def _fits_budget(scene: Scene) -> bool:
    budget, settings, last_step = MAX_COST, scene.settings, 0
    step_factor = 1 if kernels.AVAILABLE else MAX_COST // MAX_UNCOMPILED_COST  # only steps are compiled
    future_log, end = scene.future or ((), scene.step)
    log: list[Entry] = [entry for entry in scene.changes + future_log if entry[1] not in FLAT_COST_CHANGES]
    budget -= CHANGE_COST * (len(scene.changes) + len(future_log) - len(log))
    state_count, needs_solve = scene.world.state_space.state_count, True
    algorithm = get_algorithm(settings.algorithm)
    for step, name, value in *log, (end, "", None):
        step_cost = algorithm.estimate_cost(settings)
        size = 1 if algorithm.has_agent else 1 + state_count // SWEEP_STATES
        budget -= (step - last_step) * step_cost * size * step_factor
        if needs_solve and settings.policy == "optimal" and algorithm.uses("policy"):
            is_deferred = name and step == last_step and algorithm.has_fixed_policy
            if not (needs_solve := bool(is_deferred) and state_count > MAX_BLOCKING_STATES):
                budget -= SOLVE_COST + SOLVE_STATE_COST * state_count
        if name == "world" and isinstance(value, str):  # the text's length bounds its cells, without parsing
            layer_count = 2**MAX_PICKUPS if value.startswith("format") else 1
            state_count = max(state_count, min((len(value) - value.count(" ")) * layer_count, MAX_CELLS))
        is_rebuild = name in ("world", "q", "algorithm")
        needs_solve |= name in ("world", "gamma", "policy", "algorithm")
        budget -= max(EDIT_COST, REBUILD_STATE_COST * state_count) if is_rebuild else CHANGE_COST
        budget -= (name == "observe") * INTERPRETED_FACTOR * step_cost
        if budget < 0:
            return False
        if name in DEFAULTS and type(value) is not float:  # no step's cost depends on a float setting
            settings = create_settings(settings._asdict() | {name: value})
            algorithm = get_algorithm(settings.algorithm)
        last_step = step
    return True
