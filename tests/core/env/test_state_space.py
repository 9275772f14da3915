import numpy as np

from qcore import World
from qcore.env import StateSpace, get_dynamics


def test_encoding_round_trips_in_every_layer():
    space = StateSpace(2, 3, layer_count=2)
    assert space.encode_state((1, 2), layer=1) == 11
    for state in range(space.state_count):
        assert space.encode_state(space.decode_state(state), space.get_layer(state)) == state


def test_only_a_layered_table_has_a_layer_axis():
    assert StateSpace(2, 3).to_grid(np.zeros((6, 4))).shape == (2, 3, 4)
    assert StateSpace(2, 3, layer_count=2).to_grid(np.zeros((12, 4))).shape == (2, 2, 3, 4)


def test_moves_and_jumps_stay_in_their_layer_and_episodes_start_in_the_first():
    single = get_dynamics(World(["S.J", "#.."], {"J": {"jump": "S"}}, slip=0.2))
    layered = get_dynamics(World(["S.J", "#.K"], {"J": {"jump": "S"}, "K": {"once": True}}, slip=0.2))
    np.testing.assert_array_equal(layered.next_state[6:], single.next_state + 6)
    assert layered.starts.tolist() == [0]
