"""Time-sliced tasks that advance or rewind a run and yield progress text."""

from gridq.session.drivers import Task
from gridq.session.solutions import find_solution
from qcore import Run
from qcore.env import Position
from qcore.validation import InputError
from qcore.verdict import evidence, judging_run, target_of

SNAP_STEPS = 2_000_000  # an approximate rewind stops at a checkpoint rather than replay more steps


def advance_run(run: Run, steps: int | None = None, episodes: int | None = None) -> Task:
    """Advance `run` by `steps` or by `episodes`."""
    target = f"{run.steps + steps if steps is not None else run.episodes + (episodes or 0):,}"
    for _ in run.iter_advance(steps, episodes):
        if steps is not None:
            yield f"Step {run.steps:,} of {target}"
        else:
            yield f"Episode {run.episodes:,} of {target}, step {run.steps:,}"


def rewind_run(
    run: Run, step: int | None = None, episode: int | None = None, *, approximate: bool = False
) -> Task:
    """Rewind `run` to just after `step`, or to the end of `episode`."""
    max_step = run.timeline_end.steps
    slices = run.iter_rewind(None if step is None else min(step, max_step), episode=episode)
    if approximate and step is not None and run.steps + SNAP_STEPS < step < max_step:
        return
    yield from (f"Rewinding: step {run.steps:,}" for _ in slices)
    if run.steps in (0, max_step):  # include the changes made before the first step or after the last
        run.apply_changes()


def restore_future(run: Run) -> Task:
    """Rewind to the start of the discarded branch, and make that branch the future."""
    yield from ("Rewinding…" for _ in run.restore_discarded())


def run_until_goal(run: Run, goals: set[Position]) -> Task:
    """Advance until the agent next arrives at one of `goals`."""
    if not goals:
        raise InputError("This world has no goal to reach.")
    all_terminal = all(run.world.legend[run.world.map[row][column]].ends for row, column in goals)
    while True:
        progress = "Looking for the goal: step {:,}"
        yield from (progress.format(run.steps) for _ in run.iter_advance(None if all_terminal else 1, 1))
        update = run.last_update
        if update and update.landing in goals and (update.terminated or not all_terminal):
            return


def run_until_optimal(run: Run) -> Task:
    """Advance until the policy is optimal or, for a fixed policy, until its values are accurate.

    The verdict is checked after each 1% of the steps so far, so the result is independent of timing.
    """
    target = last_evidence = None
    status = "Not close yet" if run.facts.has_fixed_policy else "Not optimal yet"
    while not run.divergence:
        yield f"{status}: episode {run.episodes:,}, step {run.steps:,}"
        if target != target_of(run):
            target, last_evidence = target_of(run), None
            solution = yield from find_solution(target)
        is_new_policy = last_evidence != (last_evidence := evidence(run))
        if is_new_policy and (yield from judging_run(solution, run)).is_reached:
            return
        yield from (None for _ in advance_run(run, steps=max(10, run.steps // 100)))


def run_until_converged(run: Run) -> Task:
    """Sweep until the planner has converged."""
    yield from (f"Not settled yet: k = {planning.k:,}" for planning in run.iter_converge())
