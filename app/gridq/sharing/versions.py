"""The format number of a scene or a link: the lowest that can hold it, so older releases open all they can.

Format 1 is the closed set of features listed here. Anything else needs format 2.
"""

from collections.abc import Iterable
from typing import Any

from qcore.env import ACTIONS
from qcore.settings import Settings

LATEST_FORMAT = 2

V1_CHANGE_NAMES = (*Settings._fields[: Settings._fields.index("actor_alpha") + 1], "world", "move", "q")
V1_WORDS = {  # of each text setting
    "algorithm": {
        *("q-learning", "sarsa", "expected-sarsa", "double-q", "n-step-sarsa", "sarsa-lambda", "q-lambda"),
        *("dyna-q", "dyna-q-plus", "prioritized-sweeping", "monte-carlo", "td", "td-lambda", "mc-prediction"),
        *("value-iteration", "policy-evaluation", "policy-iteration"),
        *("linear-q", "dqn", "reinforce", "actor-critic"),
    },
    "policy": {"random", "optimal", *ACTIONS},
    "features": {"hand-made", "tiles", "table"},
}
V1_WORLDS = {
    *("maze", "cliff", "windy", "windy-kings", "teleports", "corners", "random-walk", "random-walk-19"),
    *("dyna-maze", "gap-right", "gap-left", "gap-both", "aima", "aima-3e", "book", "bridge", "discount"),
    *("frozen-lake", "frozen-lake-8x8", "noisy", "four-rooms", "reinforcejs"),
}


def select_format(entries: Iterable[tuple[str, Any]]) -> int:
    """Return the format number for serialized (name, value) `entries`: worlds, settings and changes."""
    return 1 if all(_fits_format_1(*entry) for entry in entries) else LATEST_FORMAT


def _fits_format_1(name: str, value: Any) -> bool:
    if name == "world" and isinstance(value, str):  # a built-in name, or the output of `write_world`
        return not value.startswith("format") if "\n" in value else value in V1_WORLDS
    if name == "q":
        return not isinstance(value, dict)  # a packed table
    return set(value.split()) <= V1_WORDS[name] if name in V1_WORDS else name in V1_CHANGE_NAMES
