"""A world's outcomes as plain lists, in the form of `P` in Gymnasium's toy_text environments."""

from qcore.env.dynamics import get_dynamics
from qcore.env.world import World

Outcome = tuple[float, int, float, bool]  # probability, next state, mean reward, terminated
Transitions = dict[int, dict[int, list[Outcome]]]


def transitions_of(world: World) -> Transitions:
    """Return the outcomes by [state][action]. In a state never occupied, each terminates with reward 0."""
    dynamics = get_dynamics(world)
    probabilities, next_states = dynamics.probability.tolist(), dynamics.next_state.tolist()
    rewards, terminated = dynamics.reward.tolist(), dynamics.terminated.tolist()

    def list_outcomes(state: int, action: int) -> list[Outcome]:
        if dynamics.action_counts[state] == 0:
            return [(1.0, state, 0.0, True)]
        if dynamics.action_counts[state] == 1:  # every action exits
            return [(1.0, next_states[state][0][0], rewards[state][0][0], True)]
        columns = (table[state][action] for table in (next_states, rewards, terminated))
        return [outcome for outcome in zip(probabilities, *columns, strict=True) if outcome[0] > 0]

    return {
        state: {action: list_outcomes(state, action) for action in range(world.moves)}
        for state in range(world.state_space.state_count)
    }
