"""The `gridq export` arguments that select a step of a run and configure its figure."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import Any

from gridq.commands.options import DEFAULT_EPISODES, DEFAULT_STEPS, MAX_SWEEPS, get_settings, make_int_parser
from qcore import Run, World, load_world
from qcore.catalog import DEFAULT_WORLD
from qcore.env import Position, can_terminate
from qcore.job import finish
from qcore.validation import InputError
lazy from gridq.figures.sessions import read_scene
lazy from gridq.session.session import KEEP_EPISODES
lazy from gridq.sharing.scene import Scene

SCENE_OPTIONS = ("step", "show", "scene")
FIGURE_OPTIONS = ("blank", "path", "agent", "outlines", "measure", "pick", "layer")


def add_figure_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a figure, or a recorded run").add_argument
    help_text = f"the moment to show (a figure's default: after {DEFAULT_EPISODES} episodes)"
    add("--step", type=make_int_parser(0, 10**12), metavar="N", help=help_text)
    help_text = "best, all, exact, exact-all, error or visits; for a figure, also curve"
    add("--show", metavar="VIEW", help=help_text)
    add("--scene", metavar="FILE|LINK", help="a moment from Share, in place of a world and settings")

    add = parser.add_argument_group("a figure").add_argument
    add("--blank", action="store_true", default=None, help="leave the cells empty, for students to fill in")
    add("--path", action=BooleanOptionalAction, help="draw the greedy path")
    add("--agent", action=BooleanOptionalAction, help="draw the agent, as a GIF does")
    add("--outlines", action="store_true", default=None, help="outline the cells of the latest update")
    add("--layer", type=int, metavar="N", help="with pick-ups, the layer to draw (default: the agent's)")
    add("--measure", metavar="NAME", help="what the curve shows, such as steps or return")
    help_text = "the curve of this cell's values, counting from 1"
    add("--pick", type=_parse_position, metavar="ROW,COLUMN", help=help_text)


def get_options(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def resolve_world(arguments: Namespace) -> World:
    return load_world(DEFAULT_WORLD if arguments.world is None else arguments.world)


def resolve_scene(arguments: Namespace) -> Scene:
    """Return the --scene, or else a scene of the world and settings, moved to --step if that is given."""
    if arguments.scene is None:
        scene = Scene.from_run(Run(resolve_world(arguments), **get_settings(arguments)))
    elif arguments.world is not None or get_settings(arguments):
        raise InputError("A scene has its own world and settings. Give either --scene or those.")
    else:
        scene = read_scene(arguments.scene)
    return scene if arguments.step is None else scene.seek_to(arguments.step)


def build_run(arguments: Namespace) -> Run:
    """Return a run of the world and settings, advanced to --step or else for the default length."""
    run = Run(resolve_world(arguments), keep_episodes=KEEP_EPISODES, **get_settings(arguments))
    if arguments.step is not None:
        run.advance(arguments.step)
    elif _needs_training(arguments, run):
        _train_run(run)
    return run


def _needs_training(arguments: Namespace, run: Run) -> bool:
    """Return whether the figure depends on the step. Exact values do only if ε decays."""
    is_static = arguments.blank or (arguments.show in ("exact", "exact-all") and run.epsilon_decay == 1)
    has_overlay = arguments.path or arguments.agent or arguments.outlines
    return bool(not is_static or has_overlay or arguments.target.lower().endswith(".gif"))


def _train_run(run: Run) -> None:
    if not run.facts.has_agent:
        finish(run.iter_converge(MAX_SWEEPS))
    elif can_terminate(run.world):
        run.advance(episodes=DEFAULT_EPISODES)
    else:
        run.advance(DEFAULT_STEPS)


def _parse_position(text: str) -> Position:
    numbers = text.replace(",", " ").split()
    if len(numbers) != 2 or not all(number.isdecimal() and int(number) for number in numbers):
        raise ArgumentTypeError(f"must be a row and a column, from 1, as in 3,4, not {text!r:.40}")
    return int(numbers[0]) - 1, int(numbers[1]) - 1
