"""Sessions without a page, which replay a scene and solve its world for a figure or an export."""

import math

from gridq.session.session import Session
from gridq.sharing import link
from gridq.sharing.restore import open_scene
from gridq.sharing.scene import Scene
from qcore import Run, Solution, World
from qcore.settings import Settings
from qcore.validation import InputError


def create_session(subject: World | Run | Solution | Scene) -> Session:
    """Return a session that shows `subject`. A run is read, but never advanced."""
    if isinstance(subject, Solution):
        session = Session(subject.world, gamma=subject.gamma)
        session.evaluator.set_solution(subject)  # it may be ε-soft, unlike the target of the session's run
        return session
    if isinstance(subject, World):
        return Session(subject)
    session = Session(subject.world)
    if isinstance(subject, Run):
        session.set_run(subject)
        return session
    open_scene(session, subject)
    while session.driver:
        session.run_slice(0.0, math.inf)
    if session.notice:
        raise InputError(session.notice)
    return session


def read_scene(source: str) -> Scene:
    """Read a file or a link. A link without a seed gets the default, so that its figure is reproducible."""
    scene = link.read_scene(source, {"seed": Settings().seed})
    if scene.page.get("tab") == "compare" and not scene.step:
        raise InputError(
            "That scene is of the Compare tab. Share a run from Learn, or use gridq compare --plot."
        )
    if scene.page.keys() & {"lesson", "figure"} and not scene.step:
        raise InputError(
            "That link names a lesson or a textbook figure. Open it, and Share the moment that you want."
        )
    return scene


def wait_for_solution(session: Session) -> None:
    """Run the session until it has the exact values, which is all that a grid needs."""
    while not session.evaluator.solution:
        session.run_slice(0.0, 0.0)


def select_frame_steps(last_step: int, frame_count: int) -> list[int]:
    """Return up to `frame_count` steps from 0 to `last_step`, densest at first, when a run changes most."""
    if last_step < frame_count:
        return list(range(last_step + 1))
    extra_steps = last_step - (frame_count - 1)  # beyond one step to each frame
    return [index + round(extra_steps * (index / (frame_count - 1)) ** 3) for index in range(frame_count)]
