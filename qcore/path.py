"""The greedy path, to draw over a grid."""

from qcore.env.dynamics import FloatArray, get_dynamics
from qcore.env.world import Position, World
from qcore.learning.policy import get_greedy_mask


def greedy_path(world: World, q: FloatArray) -> list[list[Position]]:
    """Follow the greedy actions of `q` [row, column, action] from the first start of `world`, without slip.

    Returns:
        Segments of positions; a jump begins a new one. The path stops at a terminal state, at a state
        already visited, or where all actions tie.
    """
    return [list(map(world.state_space.decode_state, states)) for states in trace_greedy_states(world, q)]


def trace_greedy_states(world: World, q: FloatArray) -> list[list[int]]:
    """Return the segments of `greedy_path` as state indices, which include the layer."""
    dynamics, space = get_dynamics(world), world.state_space
    state, greedy = int(dynamics.starts[0]), space.to_states(get_greedy_mask(q))
    segments, visited = [[state]], set()
    while state not in visited:
        visited.add(state)
        actions = [action for action in range(world.moves) if greedy.item(state, action)]
        next_states = dynamics.next_state[state, :, 0].tolist()
        if not actions or (len(actions) == world.moves and len(set(next_states)) > 1):
            break
        action = next((action for action in actions if next_states[action] not in visited), actions[0])
        if (landing := dynamics.landing.item(state, action, 0)) != state:
            segments[-1].append(landing)
        if dynamics.terminated.item(state, action, 0):
            break
        if (state := next_states[action]) != landing:
            segments.append([state])
    return segments
