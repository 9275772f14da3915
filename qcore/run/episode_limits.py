"""Detect an episode that cannot terminate, or that exceeds its step limit."""

from qcore.env.dynamics import can_terminate
from qcore.run.learner import Learner
from qcore.validation import UNBOUNDED, InputError

REACHABILITY_CHECK_STEPS = 10_000  # the episode length after which reachability of an end is checked


def validate_termination(learner: Learner) -> None:
    if not learner.algorithm.has_agent:
        raise InputError(f"{learner.algorithm.label} has no episodes. Ask for a number of steps.")
    if not can_terminate(learner.world, learner.now.state):
        row, column = learner.world.state_space.decode_state(learner.now.state)
        raise InputError(
            f"No end can be reached from the agent's cell, in row {row + 1}, column {column + 1}, "
            "so the episode would never finish. Add a goal or a way to one, or set the world's max_steps."
        )


def get_step_limit(learner: Learner, first_step: int = 0, *, skip_check: bool = False) -> int:
    """Return the step by which the current episode must end, counting from `first_step` at the earliest.

    Raises InputError at that step or, unless `skip_check`, if no terminal state is reachable.
    """
    now, algorithm = learner.now, learner.algorithm
    if not skip_check and (now.length > REACHABILITY_CHECK_STEPS or not algorithm.has_agent):
        validate_termination(learner)
    if not algorithm.has_agent:
        return UNBOUNDED
    last_step = max(first_step, learner.start_step, now.steps - now.length) + algorithm.max_episode_steps
    if now.steps >= last_step:
        advice = "Explore more" if algorithm.uses("epsilon") else "Lower the actor's α"
        advice = "Choose another policy" if algorithm.has_fixed_policy else advice
        raise InputError(
            f"An episode has passed {algorithm.max_episode_steps:,} steps without reaching an end. "
            f"{advice}, or set the world's max_steps."
        )
    return last_step
