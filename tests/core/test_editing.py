import math
import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import deterministic

import qcore
from qcore import BUILT_IN, Cell, WorldError, editing, load_world, parse_world, write_world
from qcore.editing import BRUSHES, add_jump, paint, random_maze, resize, with_rules
from qcore.env.dynamics import can_terminate

MAZE, CLIFF, TELEPORTS = map(load_world, ("maze", "cliff", "teleports"))


def format_map(world):
    return "/".join(map("".join, world.map))


def get_cell(world, row, column):
    return world.legend[world.map[row][column]]


def test_each_brush():
    world = parse_world("S#....")
    for column, brush in enumerate(["floor", "wall", "goal", "pit", "start"], 1):
        world = paint(world, [(0, column)], brush)
    assert format_map(world) == "..#GXS"


@pytest.mark.parametrize("ends", [False, True])
def test_a_reward_cell_and_erasing_it(ends):
    world = paint(paint(MAZE, [(0, 0)], "reward", -2.5, ends), [(0, 1)], "reward", -2.5, ends)
    assert world.map[0][0] == world.map[0][1]
    assert get_cell(world, 0, 0) == Cell((-2.5,), ends)
    assert paint(world, [(0, 0), (0, 1)], "floor") == MAZE


@pytest.mark.parametrize(("name", "goal"), [("cliff", (3, 11)), ("reinforcejs", (5, 5))])
def test_a_goal_is_the_worlds_own_kind_even_after_erasing_the_last(name, goal):
    world = load_world(name)
    assert paint(paint(world, [goal], "floor"), [goal], "goal") == world


def test_a_goal_where_g_means_gold():
    world = parse_world('map = "SG."\n[cells]\nG = { reward = 5 }\n1 = {}')
    assert get_cell(paint(world, [(0, 2)], "goal"), 0, 2) == Cell((1,), ends=True)


def test_the_cliff_follows_its_start():
    world = paint(CLIFF, [(0, 0)], "start")
    assert format_map(world).startswith("S.") and format_map(world).endswith("/.CCCCCCCCCCG")
    assert world.cells == CLIFF.cells


def test_a_brush_skips_the_cliffs_start():
    assert [row[0] for row in paint(CLIFF, [(2, 0), (3, 0)], "wall").map] == list("..#S")
    with pytest.raises(WorldError, match="move the start"):
        paint(CLIFF, [(3, 0)], "wall")


def test_a_jump_goes_with_its_target():
    assert format_map(paint(TELEPORTS, [(4, 1)], "wall")) == "...B./...../...b./...../.#..."
    assert format_map(resize(TELEPORTS, 3, 5)) == "...B./...../...b."


def test_a_jump_survives_the_start_moving_onto_its_target():
    assert get_cell(paint(TELEPORTS, [(4, 1)], "start"), 0, 1) == Cell((10,), jump="S")


@pytest.mark.parametrize("end", [(0, 0), (0, 5)])
def test_erasing_either_end_of_a_new_jump_leaves_no_trace(end):
    world = add_jump(MAZE, (0, 0), (0, 5), 3)
    assert get_cell(world, 0, 0) == Cell((3,), jump=world.map[0][5])
    assert paint(world, [end], "floor") == MAZE


def test_a_target_keeps_its_reward_and_stays_unique():
    world = add_jump(paint(MAZE, [(0, 5), (0, 6)], "reward", 2), (0, 0), (0, 5), 0)
    world = add_jump(paint(world, [(0, 7)], "reward", 2), (0, 1), (0, 5), 1)
    assert get_cell(world, 0, 5) == get_cell(world, 0, 7) == Cell((2,))
    assert get_cell(world, 0, 0).jump == get_cell(world, 0, 1).jump == world.map[0][5]


def test_resizing_keeps_wind_and_start():
    windy = load_world("windy")
    assert resize(windy, 7, 12).wind == (*windy.wind, 0, 0)
    assert resize(windy, 7, 5).wind == (0, 0, 0, 1, 1)
    assert resize(resize(windy, 20, 20), 7, 10) == windy
    assert format_map(resize(CLIFF, 2, 3)) == ".../S.."


def test_rules_take_values_as_a_file_gives_them():
    world = with_rules(MAZE, step_reward=-1, bump_reward=[1, 2], max_steps=9)
    assert (world.step_reward, world.bump_reward, world.max_steps) == ((-1,), (1, 2), 9)
    assert with_rules(world, step_reward=0, bump_reward=None, max_steps=None) == MAZE


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: paint(MAZE, [(-1, 0)], "wall"), "outside"),
        (lambda: paint(MAZE, [(0, 0)], "lava"), "brush"),
        (lambda: paint(MAZE, [(0, 0)], "reward", math.nan), "reward must be"),
        (lambda: paint(MAZE, product(range(7), range(10)), "wall"), "nowhere to stand"),
        (lambda: add_jump(MAZE, (0, 0), (0, 0), 0), "another cell"),
        (lambda: add_jump(MAZE, (0, 0), (1, 1), 0), "cannot land"),
        (lambda: add_jump(MAZE, (0, 0), (6, 9), 0), "cannot land"),
        (lambda: add_jump(parse_world("S.S"), (0, 1), (0, 0), 0), "just one"),
        (lambda: resize(MAZE, 0, 5), "rows"),
        (lambda: resize(MAZE, 10_000, 10_000), "10,000 cells"),
        (lambda: with_rules(MAZE, slips=0.1), "Did you mean 'slip'"),
        (lambda: random_maze(1, 1, 0), "two cells"),
        (lambda: random_maze(5, 5, -1), "seed"),
    ],
)
def test_an_edit_that_is_invalid_raises_with_its_cause(edit, message):
    with pytest.raises(WorldError, match=message):
        edit()


@deterministic
@given(st.sampled_from(list(BUILT_IN)), st.data())
def test_any_edits_give_a_world_that_can_be_saved(name, data):
    world = load_world(name)
    for tool in data.draw(st.lists(st.sampled_from([*BRUSHES, "jump", "jump", "resize"]), max_size=12)):
        positions = st.tuples(*(st.integers(0, side - 1) for side in world.shape))
        source, target = data.draw(positions), data.draw(positions)
        try:
            if tool == "resize":
                world = resize(world, source[0] + 2, source[1] + 2)
            elif tool == "jump":
                world = add_jump(world, source, target, 1)
            else:
                world = paint(world, [source, target], tool, 2)
        except WorldError as error:
            assert str(error).startswith(("A jump", "The agent has nowhere"))
    assert parse_world(write_world(world)) == world
    assert set(world.cells) - set(load_world(name).cells) <= set(world.legend)


@pytest.mark.parametrize("shape", [*product(range(1, 7), range(2, 8)), (2, 1), (100, 100), (10_000, 1)])
def test_a_random_maze_can_be_solved(shape):
    for seed in range(3):
        world = random_maze(*shape, seed)
        assert world.shape == shape and can_terminate(world)


def test_a_seed_always_gives_the_same_maze():
    assert format_map(random_maze(8, 12, 1)).startswith("S..#.#....../##.#.#.#.###/.......#..../.#########.#")
    assert random_maze(8, 12, 2).map != random_maze(8, 12, 1).map


def test_edits_of_a_large_world_keep_little_memory():
    worlds = [qcore.parse_world("S" + "." * 98 + "G\n" + ("#" * 100 + "\n") * 99)]

    def memory_after(edits):
        for _ in range(edits):
            worlds.append(editing.paint(worlds[-1], [(len(worlds), 0)], "floor"))
            qcore.solve(worlds[-1])
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        # With the caches full. A leak shows in each stretch, and a table that Python enlarges in only one.
        sizes = [memory_after(edits) for edits in (34, 5, 5)]
        assert min(np.diff(sizes)) < 5 * 10_000
    finally:
        tracemalloc.stop()
