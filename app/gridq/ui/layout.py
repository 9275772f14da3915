"""The page's static HTML, with a named element for each output."""

from functools import cache

from gridq.lessons.catalog import LESSONS
from gridq.settings import GRID_MODES, SPEEDS
from gridq.templates import templates
from qcore.algorithms import ALGORITHMS, Algorithm, load_plugins


def render_layout(whole_page: bool) -> str:
    """Return the HTML, with the algorithms that are installed or registered now."""
    load_plugins()
    return _render_layout(whole_page, tuple(ALGORITHMS))


@cache
def _render_layout(whole_page: bool, algorithm_names: tuple[str, ...]) -> str:
    groups: dict[str, dict[str, Algorithm]] = {}
    for name in algorithm_names:
        groups.setdefault(ALGORITHMS[name].group, {})[name] = ALGORITHMS[name]
    return templates.get_template("page/layout.html").render(
        whole_page=whole_page,
        groups=groups,
        shows=GRID_MODES,
        speeds=SPEEDS,
        first_lesson=next(iter(LESSONS)),
    )
