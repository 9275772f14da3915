"""Arguments that several commands take."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Container
from typing import Any

from qcore.algorithms import ALGORITHMS
from qcore.catalog import DEFAULT_WORLD
from qcore.expressions import SETTING_INPUTS
from qcore.settings import ABOUT, DEFAULTS, TYPES, WORLD_SETTINGS
from qcore.validation import InputError, validate_integer

# The length of a run if the command line gives none.
DEFAULT_EPISODES = 500
DEFAULT_STEPS = 20_000  # for a world without a terminal state
MAX_SWEEPS = 10_000  # for a planner that does not converge

# The headings of --help, in order. Every setting that is not listed goes under ALGORITHM_GROUP.
ALGORITHM_GROUP = "settings of particular algorithms"
SETTING_GROUPS = {
    "main settings": ("algorithm", "alpha", "gamma", "epsilon", "seed", "q0"),
    "overrides of the world": tuple(WORLD_SETTINGS),
    "softmax, in place of ε": ("softmax", "temperature"),
    "schedules": tuple(f"{x}_{kind}" for x in ("alpha", "epsilon") for kind in ("decay", "floor", "power")),
    ALGORITHM_GROUP: (),
}


def add_world(parser: ArgumentParser, *, optional: bool = False) -> None:
    help_text = "a name from `gridq worlds`, or a file"
    if optional:
        help_text += f" (default: {DEFAULT_WORLD})"
    nargs = "?" if optional else None
    parser.add_argument("world", metavar="WORLD", nargs=nargs, default=DEFAULT_WORLD, help=help_text)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object instead")


def add_settings(parser: ArgumentParser, *names: str, hidden: Container[str] = ()) -> None:
    """Add a flag, with the default None, for each of `names` or else all settings. --help omits `hidden`."""
    groups = {title: parser.add_argument_group(title) for title in SETTING_GROUPS}
    for name in names or TYPES:
        value_type, hint = TYPES[name], ABOUT[name].hint
        title = next((title for title, members in SETTING_GROUPS.items() if name in members), ALGORITHM_GROUP)
        if name == "algorithm":
            hint += f": {', '.join(ALGORITHMS)}"
        elif name == "policy":
            hint += ", or rows of arrows, as in '>>v./^#>.'"
        if title == ALGORITHM_GROUP:
            hint += f"; for {', '.join(key for key, spec in ALGORITHMS.items() if spec.uses(name))}"
        default = "the world's" if name in ("gamma", *WORLD_SETTINGS) else DEFAULTS[name]
        flag, help_text = f"--{name.replace('_', '-')}", f"{hint} (default: {default})".replace("%", "%%")
        group, help_text = groups[title], SUPPRESS if name in hidden else help_text
        if value_type is bool:
            group.add_argument(flag, action=BooleanOptionalAction, help=help_text)
        else:
            metavar = {str: "TEXT" if name in SETTING_INPUTS else "NAME", int: "N", float: "X"}[value_type]
            group.add_argument(flag, type=value_type, metavar=metavar, help=help_text)


def get_settings(arguments: Namespace) -> dict[str, Any]:
    """Return the settings given on the command line, as keywords for `Run`, which validates them."""
    settings = {name: value for name, value in vars(arguments).items() if name in TYPES and value is not None}
    return ({"algorithm": "expression"} if settings.keys() & SETTING_INPUTS.keys() else {}) | settings


def make_int_parser(low: int, high: int) -> Callable[[str], int]:
    """Return an argparse type for integers from `low` to `high`, inclusive."""

    def parse_int(text: str) -> int:
        try:
            return validate_integer("it", int(text) if text.isdecimal() else text, high, low)
        except InputError as error:
            raise ArgumentTypeError(str(error).removeprefix("it ").removesuffix(".")) from None

    return parse_int
