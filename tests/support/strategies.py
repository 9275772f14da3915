"""Hypothesis strategies that several test files share."""

from hypothesis import settings
from hypothesis import strategies as st

from qcore import Cell, World

deterministic = settings(derandomize=True, deadline=None, database=None, max_examples=100)

small_rewards = st.sampled_from([-10, -1, -0.04, 0, 0.5, 1, 10])


@st.composite
def generate_worlds(draw, max_side=5, reward_values=small_rewards, keys=None, texts=None):
    """Valid worlds that use every rule. `keys` draws the labels of [cells], and `texts` the names."""
    rows, columns = draw(st.integers(1, max_side)), draw(st.integers(1, max_side))
    rewards = st.lists(reward_values, min_size=1, max_size=3).map(tuple)
    optional_reward = st.none() | rewards
    names = "RETJ" if keys is None else draw(st.lists(keys, min_size=4, max_size=4, unique=True))
    plain, terminal, target, jump = names
    cells = {
        plain: Cell(draw(optional_reward)),
        terminal: Cell(draw(optional_reward), ends=True),
        target: Cell(draw(optional_reward)),
        jump: Cell(draw(optional_reward), jump=target),
    }
    labels = [label for label in [*"....##SGXH", "5", "-2.5", plain, terminal, jump] if label != target]
    flat = draw(st.lists(st.sampled_from(labels), min_size=rows * columns, max_size=rows * columns))
    flat[draw(st.integers(0, len(flat) - 1))] = target  # so there is always somewhere to stand
    return World(
        [flat[row * columns : (row + 1) * columns] for row in range(rows)],
        cells,
        name="" if texts is None else draw(texts),
        description="" if texts is None else draw(texts),
        gamma=draw(st.sampled_from([0, 0.5, 0.9, 1])),
        step_reward=draw(rewards),
        bump_reward=draw(optional_reward),
        pay=draw(st.sampled_from(["enter", "leave"])),
        slip=draw(st.sampled_from([0, 0.2, 2 / 3, 1])),
        slip_to=draw(st.sampled_from(["sides", "any"])),
        wind=draw(st.just(()) | st.lists(st.integers(-2, 2), min_size=columns, max_size=columns)),
        moves=draw(st.sampled_from([4, 8])),
        max_steps=draw(st.none() | st.integers(1, 50)),
    )
