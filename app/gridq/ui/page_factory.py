"""Creates the page that a link's query string describes."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from gridq.lessons.format import Lesson
from gridq.session.session import Session
from gridq.sharing.limits import is_within_budget, truncate_scene
from gridq.sharing.link import PARAMETER_NAMES, iter_read_link
from gridq.sharing.scene import Scene
from gridq.ui.page import Page
from qcore import World
from qcore.catalog import DEFAULT_WORLD, built_in
from qcore.job import Job, is_cooperative
from qcore.settings import Settings
from qcore.validation import InputError

CONTENT_PARAMETERS = set(PARAMETER_NAMES) - {"v", "theme"}
START_PARAMETERS = {"world", "scene", "lesson", "figure"}  # these override the host's default start
REPLAY_LIMIT_NOTICE = "That run is too long to replay here, so just its world and settings have opened."


def open_page(
    query: str = "",
    *,
    world: World | None = None,
    settings: dict[str, Any] | None = None,
    whole_page: bool = True,
    address: str = "",
    lessons: Mapping[str, Lesson] | None = None,
) -> Page:
    """Return the page for `query`, with any errors in the query shown as a notice.

    `world` and `settings` are defaults for what `query` omits. The other options are as for `Page`.
    """
    start, link = Scene(world or built_in(DEFAULT_WORLD), Settings()), None
    reader = iter_read_link(query, start.world, settings)
    try:
        next(reader)  # the page shows `start` until a large scene has been read
    except StopIteration as stop:
        start, _ = link = stop.value

    def open_link() -> Job[None]:
        if not link:
            yield  # this turn has had its slice
        scene, errors = link or (yield from reader)
        try:
            page.open_scene(truncate_scene(scene))
            errors += [] if is_within_budget(scene) else [REPLAY_LIMIT_NOTICE]
        except InputError as error:
            errors.append(str(error))
        page.session.show_notice("\n".join(errors))

    with is_cooperative.set(whole_page):
        session = Session(start.world, **start.settings._asdict())
        page = Page(session, whole_page=whole_page, address=address, lessons=lessons)
        page.start_loader(open_link())
    return page


def parse_link_parameters(query: str) -> dict[str, str]:
    """Return the parameters of `query` that select content, by normalized name."""
    pairs = parse_qsl(query.removeprefix("?"))
    parameters = {name.strip().lower().replace("-", "_"): value for name, value in pairs}
    return {name: parameters[name] for name in parameters if name in CONTENT_PARAMETERS}


def add_default_lesson(query: str, lesson: str) -> str:
    """Return `query` with `lesson` added, unless `query` already selects other content."""
    parameters = parse_link_parameters(query)
    uses_default = not parameters or (
        parameters.get("tab") == "lessons" and not parameters.keys() & START_PARAMETERS
    )
    return f"lesson={lesson}&{query.removeprefix('?')}" if lesson and uses_default else query
