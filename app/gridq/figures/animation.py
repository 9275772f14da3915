"""A run as an animated GIF, from its first step to its present one."""

from collections.abc import Callable, Iterator
from io import BytesIO

from PIL import Image

from gridq.drawing.display_list import Figure
from gridq.figures.formats import render_pngs
from gridq.figures.sessions import select_frame_steps, wait_for_solution
from gridq.session.session import Session

MAX_FRAMES, MIN_FRAMES = 36, 12
MAX_CELLS = 40_000  # in all frames together; a larger world gets fewer frames
MAX_SIDE = 900  # px
FRAME_MS, LAST_FRAME_MS = 250, 2500


def render_gif(session: Session, build_figure: Callable[[], Figure]) -> bytes:
    """`build_figure` draws the current state of `session`."""
    figures = [build_figure() for _ in _replay_run(session)]
    scale = min(1.0, MAX_SIDE / max(max(figure.width, figure.height) for figure in figures))
    images = [Image.open(BytesIO(png)) for png in render_pngs(figures, scale)]
    size = max(image.width for image in images), max(image.height for image in images)

    frames = []
    for image in images:  # the world may have changed its shape on the way
        frame = Image.new("RGB", size, "white")
        frame.paste(image)
        frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [FRAME_MS] * (len(frames) - 1) + [LAST_FRAME_MS]
    file = BytesIO()
    frames[0].save(file, "GIF", append_images=frames[1:], duration=durations, loop=0, optimize=False)
    return file.getvalue()


def _replay_run(session: Session) -> Iterator[None]:
    """Set the session to a replay of its run at each frame's step, and last to the run itself."""
    run = session.run
    frame_count = min(max(MAX_CELLS // run.world.state_space.cell_count, MIN_FRAMES), MAX_FRAMES)
    replay = run.fork_run(0)
    for step in select_frame_steps(run.steps, frame_count):
        if step < run.steps:
            replay.advance(step - replay.steps)
        session.set_run(replay if step < run.steps else run)
        wait_for_solution(session)
        yield
