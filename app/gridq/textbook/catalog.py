"""Loads the textbook's figures from built_in/, where each has a TOML file with its setup and caption."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from gridq.sharing.scene import Scene
from qcore.catalog import built_in
from qcore.settings import build_settings

FIGURES = (
    *("3.2", "3.5", "4.1", "cs188"),
    *("example-6.2", "example-6.5", "example-6.6", "6.3"),
    *("7.2", "7.4", "8.2", "8.4", "8.5"),
)


class Figure(NamedTuple):
    title: str  # the book's label, such as "Figure 3.2"
    topic: str
    hint: str  # what to observe
    differences: str  # from the book's setup
    runs: tuple[Scene, ...]  # one for the Learn tab, or two for Compare
    display: dict[str, Any]
    sweep: dict[str, Any]  # the saved state of a `PlanForm`

    @property
    def tab(self) -> str:
        return "compare" if len(self.runs) > 1 else "learn"


@cache
def load_figure(name: str) -> Figure:
    file = tomllib.loads((files("gridq.textbook") / "built_in" / f"{name}.toml").read_text("utf-8"))
    world = built_in(file["world"])
    runs = tuple(
        Scene(world, build_settings(world, file["settings"] | overrides), step=file.get("step", 0))
        for overrides in file.get("learners", [{}])
    )
    texts = file["title"], file["topic"], file["look"], file.get("differs", "")
    return Figure(*texts, runs, file.get("display", {}), file.get("many", {}))
