"""Fit a world to the transitions that a Gymnasium environment really has, and verify it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from itertools import chain
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers

from qcore.env.cells import BUILT_IN_CELLS, FLOOR, START, Cell
from qcore.env.dynamics import get_dynamics
from qcore.env.limits import WorldError
from qcore.env.transitions import Outcome, Transitions, transitions_of
from qcore.env.world import ACTIONS, World

type ForceOutcome = Callable[[Any, int, Transitions, int], None]  # (base env, state, P, outcome index)

# These leave transitions alone, and some have side effects, so a probe omits them.
_PASSIVE_WRAPPERS = (
    *(wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.TimeLimit),
    *(
        wrappers.RecordEpisodeStatistics,
        wrappers.RecordVideo,
        wrappers.HumanRendering,
        wrappers.RenderCollection,
    ),
)


def list_layers(env: Any) -> list[Any]:
    """Return the base environment and then its wrappers, innermost first."""
    return [*list_layers(env.env), env] if isinstance(env, gymnasium.Wrapper) else [env]


def list_custom_layers(env: Any) -> list[Any]:
    """Return the layers whose `step` may differ from `P`: active wrappers, and a modified base env."""
    base, *outer = list_layers(env)
    is_stock = "step" not in vars(base) and type(base).step.__module__.startswith(("gymnasium.", "qcore."))
    return [base] * (not is_stock) + [layer for layer in outer if type(layer) not in _PASSIVE_WRAPPERS]


def probe_transitions(env: Any, world: World, force_outcome: ForceOutcome) -> Transitions:
    """Return `P` as `env.step` reports it, by forcing each outcome in a copy of `env`.

    Raises:
        WorldError: `env` cannot be copied, or it changes the spaces, the start or the time limit.
    """
    transitions, dynamics = dict(env.unwrapped.P), get_dynamics(world)
    if not list_custom_layers(env):
        return transitions
    if env.action_space != env.unwrapped.action_space:
        raise _build_error(env, f"its action space is {env.action_space}")
    probe = _copy_env(env)

    def reset_probe(seed: int | None = None) -> int:
        state = _read_state(probe, probe.reset(seed=seed)[0])
        if state not in dynamics.starts:
            raise _build_error(env, f"an episode starts in state {state}")
        return 0

    step_count = reset_probe(seed=0)
    for state in np.flatnonzero(dynamics.action_counts).tolist():
        transitions[state] = {action: [] for action in range(world.moves)}
        for action, outcomes in env.unwrapped.P[state].items():
            for index, (probability, *_) in enumerate(outcomes):
                force_outcome(probe.unwrapped, state, env.unwrapped.P, index)
                observation, reward, terminated, truncated, _ = probe.step(action)
                transitions[state][action].append(
                    (probability, _read_state(probe, observation), reward, terminated)
                )
                step_count += 1
                if truncated and step_count < dynamics.max_steps:
                    raise _build_error(env, f"it truncates an episode at step {step_count:,}")
                step_count = reset_probe() if terminated or truncated else step_count
    return transitions


def _copy_env(env: Any) -> Any:
    base, *outer = list_layers(env)
    if "step" in vars(base):
        raise _build_error(env, "its step was replaced on the instance")
    probe = copy(base)
    mutable = dict, list, set, np.ndarray
    vars(probe).update({key: copy(value) for key, value in vars(base).items() if isinstance(value, mutable)})
    probe.render_mode = None
    for layer in outer:
        if type(layer) not in _PASSIVE_WRAPPERS:
            try:
                probe = deepcopy(layer, {id(base): probe.unwrapped, id(layer.env): probe})
            except TypeError as error:
                raise _build_error(env, f"it cannot be copied to test its step ({error})") from None
    return probe


def _read_state(probe: Any, observation: Any) -> int:
    """Return the observed state, or the true one if a wrapper encodes it, as in a one-hot vector."""
    return int(
        observation if isinstance(probe.observation_space, gymnasium.spaces.Discrete) else probe.unwrapped.s
    )


def fit_rewards(world: World, transitions: Transitions, action_order: Sequence[int]) -> World:
    """Return `world` with the reward and termination of each cell as in `transitions`."""
    dynamics, labels = get_dynamics(world), list(chain(*world.map))
    effects: dict[int, tuple[float, bool]] = {}  # by the state entered
    bump_reward = None
    for state in np.flatnonzero(dynamics.action_counts).tolist():
        for number, outcomes in transitions[state].items():
            *_, reward, terminated = outcomes[len(outcomes) // 2]  # the intended move is between the slips
            if (landing := dynamics.landing.item(state, action_order[number], 0)) == state:
                bump_reward = float(reward)
            else:
                effects[landing] = float(reward), bool(terminated)
    # A start cannot have its own reward, so it takes priority.
    by_label = {labels[state]: reward for state, (reward, ends) in effects.items() if not ends}
    step_reward = by_label.get(START, by_label.get(FLOOR, bump_reward or 0.0))
    variants: dict[str, dict[Cell, str]] = defaultdict(dict)  # by original label
    for state, (reward, ends) in sorted(effects.items()):
        label, original = labels[state], world.legend[labels[state]]
        is_default = reward == step_reward and not original.reward
        cell = Cell(None if is_default else (reward,), ends, None if ends else original.jump)
        if label != START and cell != Cell():
            name = f"{label.replace(FLOOR, 'F')}{len(variants[label]) + 1}"
            labels[state] = variants[label].setdefault(
                cell, name if variants[label] or label == FLOOR else label
            )
    cells = {
        name: cell
        for names in variants.values()
        for cell, name in names.items()
        if cell != BUILT_IN_CELLS.get(name)
    }
    return replace(
        world,
        map=np.reshape(labels, world.shape).tolist(),
        cells={**world.cells, **cells},
        step_reward=(step_reward,),
        bump_reward=None if bump_reward in (None, step_reward) else (bump_reward,),
    )


def verify_world(env: Any, world: World, transitions: Transitions, action_order: Sequence[int]) -> None:
    """Raise `WorldError` at the first start or transition of `env` that differs from `world`."""
    dynamics, expected = get_dynamics(world), transitions_of(world)
    start_probabilities = np.bincount(dynamics.starts, minlength=len(expected)) / len(dynamics.starts)
    if not np.allclose(
        getattr(env.unwrapped, "initial_state_distrib", start_probabilities), start_probabilities
    ):
        raise _build_error(env, "its initial_state_distrib does not match the S cells of its map")
    for state in np.flatnonzero(dynamics.action_counts).tolist():
        for number, action in enumerate(action_order):
            actual, modeled = map(_merge_outcomes, (transitions[state][number], expected[state][action]))
            if actual != modeled:
                raise _build_error(
                    env,
                    f"from state {state}, action {number} ({ACTIONS[action]}) has the outcomes {actual}, "
                    f"as (probability, next state, reward), but the nearest world has {modeled}",
                )


def _merge_outcomes(outcomes: list[Outcome]) -> list[tuple[float, str, float]]:
    """Return `outcomes` in a canonical form, where a terminal outcome has no next state."""
    totals: dict[tuple[str, float], float] = defaultdict(float)
    for probability, state, reward, terminated in outcomes:
        totals["end" if terminated else str(state), round(float(reward), 9)] += float(probability)
    return [(round(total, 9), *key) for key, total in sorted(totals.items()) if total]


def _build_error(env: Any, reason: str) -> WorldError:
    causes = ", ".join(type(layer).__name__ for layer in list_custom_layers(env)) or "an edit"
    return WorldError(f"No world matches env as changed by {causes}: {reason}.")
