"""Worlds as Gymnasium environments, and back. Importing this module registers them.

It needs the `gymnasium` extra, so nothing else in qcore imports it.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.cliffwalking import CliffWalkingEnv
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TimeLimit

from qcore.catalog import BUILT_IN, DEFAULT_WORLD, built_in, load_world
from qcore.env.cells import FLOOR
from qcore.env.dynamics import get_dynamics, sample_start, sample_transition
from qcore.env.limits import WorldError
from qcore.env.transitions import Transitions, transitions_of
from qcore.env.world import World
from qcore.formats.map_text import format_map
from qcore.formats.table_reader import iter_read_numbers
from qcore.gym.probe import fit_rewards, list_layers, probe_transitions, verify_world
from qcore.job import finish
from qcore.run.run import Run
from qcore.validation import InputError, format_choice_error, format_mismatch

Info = dict[str, Any]

# Resolved by name on first use, so that qcore does not import the app.
RENDERER = "gridq.figures.pixels:render_rgb_array"


class WorldEnv(gymnasium.Env[Any, Any]):
    """A world as a Gymnasium environment.

    An observation is the state `(layer * rows + row) * columns + column`, where the layer is 0 without
    pick-ups. In a state with only `exit`, every action exits.

    Args:
        world: A `World`, a built-in name or a file's path.
        render_mode: None, "ansi" or "rgb_array".

    Raises:
        InputError: If either argument is invalid.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, world: World | str | Path, render_mode: str | None = None) -> None:
        if render_mode not in (modes := (None, *self.metadata["render_modes"])):
            raise InputError(format_choice_error("render_mode", render_mode, modes))
        self.world = world if isinstance(world, World) else load_world(world)
        self.render_mode = render_mode
        self._dynamics = get_dynamics(self.world)
        self.observation_space = Discrete(self.world.state_space.state_count)
        self.action_space = Discrete(self.world.moves)
        self.s = int(self._dynamics.starts[0])  # the state, named as in toy_text
        self._step_count = 0
        self._is_active = False

    @cached_property
    def P(self) -> Transitions:
        """[state][action]: a list of (probability, next state, reward, terminated), as in toy_text."""
        return transitions_of(self.world)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        super().reset(seed=seed)
        self.s = int(sample_start(self._dynamics, self.np_random))
        self._step_count, self._is_active = 0, True
        return self.s, self._get_info()

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        if not self._is_active:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset() first.")
        if not self.action_space.contains(action):
            raise InputError(format_mismatch("action", f"from 0 to {self.world.moves - 1}", action))
        index = int(action) if self._dynamics.action_counts[self.s] > 1 else 0
        _, reward, state, terminated = sample_transition(self._dynamics, self.s, index, self.np_random)
        self.s, self._step_count, self._is_active = int(state), self._step_count + 1, not terminated
        truncated = not terminated and self._step_count >= self._dynamics.max_steps
        return self.s, float(reward), bool(terminated), truncated, self._get_info()

    def render(self) -> Any:
        """Return the map as text with @ for the agent, or as a uint8 image [y, x, channel]."""
        if self.render_mode is None:
            return None
        row, column = self.world.state_space.decode_state(self.s)
        layer = self.world.state_space.get_layer(self.s)
        if self.render_mode == "rgb_array":
            return resolve_name(RENDERER)(self.world, (row, column), layer)
        resolved = {label: self.world.resolve_label(label, layer) for label in self.world.legend}
        rows = [[FLOOR if resolved[label] == FLOOR else label for label in row] for row in self.world.map]
        rows[row][column] = "@"
        return format_map(rows)

    def _get_info(self) -> Info:
        action_mask = np.arange(self.world.moves) < self._dynamics.action_counts[self.s]
        return {"action_mask": action_mask.astype(np.int8)}


def from_gymnasium(env: gymnasium.Env[Any, Any]) -> World:
    """Convert a Gymnasium environment to a world.

    Args:
        env: A FrozenLake, CliffWalking or gridq environment. It is not modified.

    Returns:
        A world with the same transitions and time limit, including what wrappers and edits of `P` change.

    Raises:
        WorldError: If `env` is of any other type, or no world has its transitions.
    """
    world, action_order = _build_base_world(env.unwrapped), _get_action_order(env)
    limits = [layer._max_episode_steps for layer in list_layers(env) if isinstance(layer, TimeLimit)]
    world = replace(world, max_steps=min(filter(None, [world.max_steps, *limits]), default=None))
    transitions = probe_transitions(env, world, _force_outcome)
    if not isinstance(env.unwrapped, WorldEnv):
        world = fit_rewards(world, transitions, action_order)
    verify_world(env, world, transitions, action_order)
    return world


def _build_base_world(base_env: Any) -> World:
    """Return a world with the map and the slip of `base_env`."""
    if isinstance(base_env, WorldEnv):
        return base_env.world
    if not isinstance(base_env, FrozenLakeEnv | CliffWalkingEnv):
        raise WorldError(f"env must be FrozenLake or CliffWalking; got {type(base_env).__name__}.")
    # Neither keeps its arguments, so the slip is inferred from its transition table `P`.
    outcomes = base_env.P[int(np.argmax(base_env.initial_state_distrib))][0]
    slip = 1 - outcomes[1][0] if len(outcomes) > 1 else 0  # the intended move is between the slips
    slip = float(Fraction(slip).limit_denominator(10**9))  # 1 − 1/3 is a bit away from 2/3
    if isinstance(base_env, CliffWalkingEnv):
        return replace(built_in("cliff"), description="", slip=slip)
    lake = np.asarray(base_env.desc).astype(str)
    rows = np.where(np.isin(lake, list("SGH")), lake, "F").tolist()  # any other letter is ice
    return World(rows, name="Frozen lake", gamma=built_in("frozen-lake").gamma, slip=slip)


def _get_action_order(env: gymnasium.Env[Any, Any]) -> Sequence[int]:
    """Return gridq's index of each of `env`'s actions. FrozenLake's are left, down, right, up."""
    indices = range(cast(Any, env.unwrapped.action_space).n)
    return indices[::-1] if isinstance(env.unwrapped, FrozenLakeEnv) else indices


def _force_outcome(base_env: Any, state: int, transitions: Transitions, index: int) -> None:
    """Put `base_env` in `state`, such that every action has its outcome number `index`."""
    base_env.s = state
    if isinstance(base_env, WorldEnv):
        dynamics = get_dynamics(base_env.world)
        probability = np.eye(len(dynamics.probability))[np.flatnonzero(dynamics.probability)[index]]
        base_env._dynamics = dynamics._replace(probability=probability, is_noisy=False)
    else:
        actions = transitions[state].items()
        base_env.P[state] = {action: [(1.0, *each[index % len(each)][1:])] for action, each in actions}


def run_from(env: gymnasium.Env[Any, Any], table: Any, **settings: Any) -> Run:
    """Create a run from Q-values that were learned in a Gymnasium environment.

    Args:
        env: An environment that `from_gymnasium` accepts.
        table: Any table that `Run` takes. Actions that it does not name are in `env`'s order.
        **settings: Keywords of `Run`.

    Returns:
        A run in the equivalent world, with `table` as its initial Q.

    Raises:
        InputError: If `env`, `table` or a setting is invalid.
    """
    world = from_gymnasium(env)
    q = finish(iter_read_numbers(world, table, _get_action_order(env)))
    exit_mask = get_dynamics(world).action_counts == 1
    if len(np.unique(q[exit_mask, 1:])) > 1:  # the agent ignored the mask, so any action meant `exit`
        q[exit_mask, 0] = np.fmax.reduce(q[exit_mask], axis=1)
    return Run(world, q=q, **settings)


gymnasium.register("gridq/World-v0", "qcore.gym:WorldEnv", kwargs={"world": DEFAULT_WORLD})
for _name in BUILT_IN:
    gymnasium.register(f"gridq/{_name}-v0", "qcore.gym:WorldEnv", kwargs={"world": _name})
