"""Gridworlds, planning and learning, in numpy. Nothing here knows about the page."""

from qcore.algorithms import Algorithm, register_algorithm
from qcore.catalog import BUILT_IN, load_world
from qcore.env.cells import Cell
from qcore.env.limits import WorldError
from qcore.env.world import Action, World
from qcore.exact.solution import Solution, evaluate, solve
from qcore.experiments.results import Sweep
from qcore.experiments.seeds import sweep, sweep_setting, sweeping
from qcore.formats.world_file import parse_world, read_world, write_world
from qcore.homework.check import check_rule
from qcore.run.run import Run
from qcore.run.update import Update
from qcore.validation import MAX_BYTES, MAX_CELLS, InputError

__all__ = [
    "BUILT_IN",
    "MAX_BYTES",
    "MAX_CELLS",
    "Action",
    "Algorithm",
    "Cell",
    "InputError",
    "Run",
    "Solution",
    "Sweep",
    "Update",
    "World",
    "WorldError",
    "check_rule",
    "evaluate",
    "load_world",
    "parse_world",
    "read_world",
    "register_algorithm",
    "solve",
    "sweep",
    "sweep_setting",
    "sweeping",
    "write_world",
]
