"""A world's transition tables, shared by the learners and the solver."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcore.env.cells import BUILT_IN_CELLS, FLOOR, START, WALL
from qcore.env.graph import Graph, search_graph
from qcore.env.state_space import IntArray as IntArray
from qcore.env.world import ACTION_OFFSETS, Position, World
from qcore.job import finish
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.validation import UNBOUNDED

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
UIntArray = NDArray[np.uint32]  # unsigned, so compiled code skips the test for a negative index


class Dynamics(NamedTuple):
    """Tables indexed by the states of `world.state_space`. Outcome 0 is the intended move; others slip."""

    action_counts: UIntArray  # [state] 0 if the agent never occupies it, 1 if it has only `exit`
    starts: UIntArray
    probability: FloatArray  # [outcome]
    direction: UIntArray  # [action, outcome] the direction actually moved
    landing: UIntArray  # [state, action, outcome] before any jump, and after any pick-up
    next_state: UIntArray  # [state, action, outcome]
    terminated: BoolArray  # [state, action, outcome]
    reward: FloatArray  # [state, action, outcome] the mean
    reward_list: UIntArray  # [state, action, outcome] the index of its list of equally likely rewards
    reward_values: FloatArray  # those lists, concatenated
    reward_offsets: UIntArray  # [list + 1] start offsets into `reward_values`
    is_noisy: bool  # whether any list has several amounts
    max_steps: int


@lru_cache(maxsize=32)
def get_dynamics(world: World) -> Dynamics:
    """Return the tables of `world`, which are cached and therefore read-only."""
    space, legend = world.state_space, world.legend
    if world.pickups:
        legend = legend | {label: BUILT_IN_CELLS[label] for label in (FLOOR, WALL)}
    cells, label_ids = list(legend.values()), {label: index for index, label in enumerate(legend)}
    label_id = np.array([label_ids[label] for row in world.map for label in row])
    states = np.arange(space.state_count)
    first_state = np.unique(label_id, return_index=True)[1]
    layer_offset = np.zeros(len(cells), np.int64)  # [label] what entering it adds to the state's index
    if world.pickups:
        layers = range(space.layer_count)
        resolved = [[label_ids[world.resolve_label(label, i)] for label in world.legend] for i in layers]
        label_id = np.array(resolved)[:, label_id].ravel()
        for bit, label in enumerate(world.pickups):
            layer_offset[label_ids[label]] = space.cell_count << bit

    wall = label_id == label_ids.get(WALL, -1)
    terminal = np.array([cell.ends for cell in cells])[label_id]
    target = np.array([first_state[label_ids[cell.jump]] if cell.jump else -1 for cell in cells])[label_id]
    special = terminal | (target >= 0)
    jump_state = space.move_states(states, *(axis[target] for axis in space.get_coordinates()))

    direction, probability = _compute_slips(world)
    landing, bumped = (table[:, direction] for table in _compute_landings(world, wall))
    origin = np.broadcast_to(states[:, None, None], landing.shape)
    if world.pay == "enter":
        acting, occupiable = landing, ~wall & ~special & (layer_offset[label_id] == 0)
        landing = landing + layer_offset[label_id][landing]
    else:
        acting, occupiable = origin, ~wall
        landing, bumped = np.where(special[origin], origin, landing), bumped & ~special[origin]

    reward_lists = [cell.reward or world.step_reward for cell in cells]
    reward_lists.append(world.bump_reward or world.step_reward)
    mean_rewards = np.array([sum(values) / len(values) for values in reward_lists])
    reward_list = np.where(bumped & (world.bump_reward is not None), len(cells), label_id[acting])
    next_state = np.where(target[acting] >= 0, jump_state[acting], landing)
    is_start = label_id == label_ids[START] if START in label_ids else occupiable
    tables = Dynamics(
        action_counts=(occupiable * np.where(terminal, 1, world.moves)).astype(np.uint32),
        starts=np.flatnonzero(is_start[: space.cell_count]).astype(np.uint32),  # in layer 0
        probability=probability,
        direction=direction,
        landing=landing.astype(np.uint32, order="C"),
        next_state=next_state.astype(np.uint32, order="C"),
        terminated=np.ascontiguousarray(terminal[acting]),
        reward=np.ascontiguousarray(mean_rewards[reward_list]),
        reward_list=reward_list.astype(np.uint32, order="C"),
        reward_values=np.concatenate(reward_lists, dtype=np.float64),
        reward_offsets=np.cumsum([0, *map(len, reward_lists)], dtype=np.uint32),
        is_noisy=any(len(values) > 1 for values in reward_lists),
        max_steps=world.max_steps or UNBOUNDED,
    )
    for table in tables:
        if isinstance(table, np.ndarray):
            table.flags.writeable = False
    return tables


def _compute_slips(world: World) -> tuple[UIntArray, FloatArray]:
    """Return `Dynamics.direction` and `Dynamics.probability`."""
    offsets = ACTION_OFFSETS[: world.moves]

    def can_slip(intended: tuple[int, int], other: tuple[int, int]) -> bool:
        is_perpendicular = intended[0] * other[0] + intended[1] * other[1] == 0
        return world.slip > 0 and other != intended and (is_perpendicular or world.slip_to == "any")

    direction = [
        [action, *(index for index, other in enumerate(offsets) if can_slip(intended, other))]
        for action, intended in enumerate(offsets)
    ]
    slip_count = len(direction[0]) - 1
    probability = [1.0 - world.slip] + [world.slip / slip_count for _ in range(slip_count)]
    return np.array(direction, np.uint32), np.array(probability)


def _compute_landings(world: World, wall: BoolArray) -> tuple[IntArray, BoolArray]:
    """Return, as [state, direction], the landing state and whether a wall or the edge blocked the move."""
    space, (rows, columns) = world.state_space, world.shape
    origin, row, column = (axis[:, None] for axis in (np.arange(wall.size), *space.get_coordinates()))
    down, right = np.array(ACTION_OFFSETS[: world.moves]).T
    down = down - np.array(world.wind or [0] * columns)[column]
    target = space.move_states(origin, (row + down).clip(0, rows - 1), (column + right).clip(0, columns - 1))
    landing = np.where(wall[target], origin, target)
    return landing, (landing == origin) & ((down != 0) | (right != 0))


def get_action_mask(dynamics: Dynamics) -> BoolArray:
    """Return whether each [state, action] exists."""
    return np.arange(len(dynamics.direction)) < dynamics.action_counts[:, None]


def _list_edges(dynamics: Dynamics) -> tuple[IntArray, IntArray]:
    """Return the source and the target of each possible transition. The state count stands for termination.

    Outcome 0 suffices, since the slips of all actions cover the same directions as the actions.
    """
    targets = np.where(dynamics.terminated[..., 0], len(dynamics.action_counts), dynamics.next_state[..., 0])
    exists = get_action_mask(dynamics)
    return np.nonzero(exists)[0], targets[exists].astype(np.intp)


def can_terminate(world: World, state: int | None = None) -> bool:
    """Return whether an episode can end from `state`, or by default from some start state."""
    origins = get_dynamics(world).starts if state is None else state
    return world.max_steps is not None or bool(_get_terminating_mask(world)[origins].any())


def find_reachable_terminals(world: World) -> list[Position]:
    """Return the terminal positions that are reachable from a start state."""
    dynamics, reached = get_dynamics(world), get_reachable_mask(world)[:, None]
    terminals = dynamics.landing[reached & get_action_mask(dynamics) & dynamics.terminated[..., 0], 0]
    return sorted(set(map(world.state_space.decode_state, np.unique(terminals))))


def list_reachable_layers(world: World) -> list[int]:
    """Return the layers that an agent can enter, in ascending order."""
    if not world.pickups:
        return [0]
    return np.flatnonzero(
        get_reachable_mask(world).reshape(world.state_space.layer_count, -1).any(1)
    ).tolist()


@lru_cache(maxsize=32)
def get_reachable_mask(world: World) -> BoolArray:
    """Return whether the agent can occupy each [state], coming from a start state."""
    dynamics = get_dynamics(world)
    return _search_states(*_list_edges(dynamics), dynamics.starts.tolist(), len(dynamics.action_counts))


@lru_cache(maxsize=32)
def _get_terminating_mask(world: World) -> BoolArray:
    """Return whether each [state] can reach termination, by a backward search."""
    dynamics = get_dynamics(world)
    (sources, targets), terminal = _list_edges(dynamics), len(dynamics.action_counts)
    return _search_states(targets, sources, [terminal], terminal)


def _search_states(sources: IntArray, targets: IntArray, roots: list[int], state_count: int) -> BoolArray:
    reached = finish(search_graph(Graph.from_edges(sources, targets, state_count + 1), roots))
    return np.bincount(list(reached.root), minlength=state_count)[:state_count] > 0


@register_jitable
def sample_start(dynamics: Dynamics, rng: np.random.Generator) -> int:
    count = len(dynamics.starts)
    start: int = dynamics.starts[int(rng.random() * count) if count > 1 else 0]
    return start


@register_jitable
def sample_transition(
    dynamics: Dynamics, state: int, action: int, rng: np.random.Generator
) -> tuple[int, float, int, bool]:
    """Return (outcome, reward, next state, terminated). A deterministic step draws nothing from `rng`."""
    outcome, index = 0, (state, action, 0)
    if dynamics.next_state.shape[2] == 1 and not dynamics.is_noisy:  # a constant stride shortens the look-up
        return outcome, dynamics.reward[index], dynamics.next_state[index], dynamics.terminated[index]
    if len(dynamics.probability) > 1:
        uniform = rng.random()
        while outcome < len(dynamics.probability) - 1 and uniform >= dynamics.probability[outcome]:
            uniform -= dynamics.probability[outcome]
            outcome += 1
    index = state, action, to_unsigned(outcome)
    reward = dynamics.reward[index]
    if dynamics.is_noisy:
        offset = dynamics.reward_offsets[dynamics.reward_list[index]]
        count = dynamics.reward_offsets[dynamics.reward_list[index] + 1] - offset
        reward = dynamics.reward_values[offset + int(rng.random() * count)]
    return outcome, reward, dynamics.next_state[index], dynamics.terminated[index]
