import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

from qcore import BUILT_IN, Cell, World, WorldError, load_world, parse_world

WORLD = parse_world("S.\n.G")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"map": ()}, "empty"),
        ({"map": ((),)}, "empty"),
        ({"map": "S.G"}, "rows of cells"),
        ({"map": [["S", 1]]}, "text in quotes"),
        ({"map": [["S", "."], ["."], [".", "G"]]}, "row 2, column 2"),
        ({"map": [["S", "."], [".", "?"]]}, r"'\?' at row 2, column 2"),
        ({"map": [["S", "nan"]]}, "column 2. A reward must be a number"),
        ({"map": [["S", "1e999"]]}, "column 2. A reward must be a number"),
        ({"map": [["#", "G"]]}, "nowhere to stand"),
        ({"map": [["#"]], "pay": "leave"}, "nowhere to stand"),
        ({"map": [["."] * 10_001]}, "10,000 cells"),
        ({"gamma": 1.01}, "gamma must be a number from 0 to 1"),
        ({"gamma": True}, "gamma"),
        ({"gamma": "0.9"}, "got '0.9'"),
        ({"slip": math.nan}, "slip"),
        ({"step_reward": math.inf}, "step_reward"),
        ({"step_reward": 10**5000}, "step_reward"),
        ({"step_reward": None}, "step_reward"),
        ({"step_reward": []}, "from 1 to 100 amounts"),
        ({"bump_reward": [0] * 101}, "from 1 to 100 amounts"),
        ({"bump_reward": [1, [2]]}, "bump_reward"),
        ({"pay": "exit"}, "one of enter, leave"),
        ({"slip_to": 4}, "one of sides, any"),
        ({"moves": 5}, "one of 4, 8"),
        ({"max_steps": 0}, "max_steps"),
        ({"max_steps": 1.5}, "whole number"),
        ({"wind": [1]}, "each of the 2 columns"),
        ({"wind": 1}, "each of the 2 columns"),
        ({"wind": [0, 2**70]}, "wind in column 2"),
        ({"wind": [True, 0]}, "wind in column 1"),
        ({"name": 5}, "name must be text"),
        ({"name": "\ud800"}, "valid Unicode"),
        ({"description": "x" * 5001}, "limit"),
        ({"cells": []}, "must be a table"),
        ({"cells": {"S": Cell()}}, "cannot be a key"),
        ({"cells": {"a b": Cell()}}, "one word"),
        ({"cells": {"\x1b": Cell()}}, "one word"),
        ({"cells": {"G": 5}}, "must be a table"),
        ({"cells": {"G": Cell((math.nan,))}}, "reward of cell 'G'"),
        ({"cells": {"G": Cell(ends=1)}}, "true or false"),
        ({"cells": {"G": Cell(ends=True, jump="S")}}, "both ends and jumps"),
        ({"cells": {"G": Cell(jump="")}}, "not 0 times"),
        ({"cells": {"G": Cell(jump="T")}}, "row 2, column 2 jumps to 'T'.*not 0 times"),
        ({"cells": {"G": Cell(jump=".")}}, "not 2 times"),
        ({"cells": {"G": Cell(jump="G")}}, "neither end nor jump"),
        ({"map": [list("SJG")], "cells": {"J": Cell(jump="G")}}, "neither end nor jump"),
        ({"map": [list("SJ#")], "cells": {"J": Cell(jump="#")}}, "is a wall"),
        ({"map": [list("Sg")], "cells": {"G": Cell()}}, "Did you mean 'G'"),
    ],
)
def test_invalid_fields_raise_world_error(change, message):
    with pytest.raises(WorldError, match=message):
        replace(WORLD, **change)


def test_equivalent_worlds_are_equal():
    loose = World(np.array([["s", "f", "+1.0", "-0"]]), gamma=np.int64(1), step_reward=-1, wind=[0] * 4)
    exact = World((("S", ".", "1", "0"),), gamma=1.0, step_reward=(-1.0,))
    assert loose == exact
    assert hash(loose) == hash(exact)
    assert type(loose.gamma) is float


def test_a_key_from_a_numpy_array_is_the_same_key():
    plain, from_numpy = (World([["S", "C"]], {key: Cell(ends=True)}) for key in ("C", np.str_("C")))
    assert len({plain, from_numpy}) == 1


def test_keys_are_case_sensitive_and_replace_a_letter_wholly():
    world = World([list("SgGF")], {"g": Cell((5,)), "F": Cell((-3,)), "unused": Cell(jump="nowhere")})
    assert world.legend == {"S": Cell(), "g": Cell((5,)), "G": Cell((1,), ends=True), "F": Cell((-3,))}


def test_a_world_copies_its_cells_argument():
    cells = {"G": Cell((2,))}
    world = replace(WORLD, cells=cells)
    cells.clear()
    assert world.cells == {"G": Cell((2,))}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_world_can_be_copied(name):
    world = load_world(name)
    assert pickle.loads(pickle.dumps(world)) == copy.deepcopy(world) == replace(world) == world
