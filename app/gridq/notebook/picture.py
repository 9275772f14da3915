"""The static image that a notebook shows when the widget cannot be live."""

from base64 import b64encode

from gridq.drawing.grid import build_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.svg import render_svg
from gridq.figures.formats import render_pngs
from gridq.session.session import Session
from gridq.templates import render_macro

MAX_BYTES = 180_000  # which a notebook saves as 240 kB of text
LEARNED_VIEWS = ("best", "all", "visits")  # the views that need no exact answer


def render_picture(session: Session, css_class: str = "") -> str:
    """Return HTML with an <img> of the grid. Untrusted notebooks strip inline SVG.

    `css_class` identifies a notebook's output. Without it, the caption is for a saved page.
    """
    run, evaluator = session.run, session.evaluator
    evaluator.sync_target(run)
    while session.display.show not in LEARNED_VIEWS and not evaluator.solution:
        evaluator.run_slice(run, 0.0, is_running=True, force_verdict=False)

    display, layer = session.display, session.displayed_layer
    grid = build_grid(session.displayed_run, evaluator.solution, display.show, path=display.path, layer=layer)
    figure = build_grid_figure(grid, agent=run.state if layer == run.layer else None)
    subtype, data, scale = "svg+xml", render_svg(figure).encode(), 1.0
    while len(data) > MAX_BYTES:
        subtype, data, scale = "png", render_pngs([figure], scale)[0], scale / 2
    data_url = f"data:image/{subtype};base64,{b64encode(data).decode()}"
    return render_macro("notebook/picture.picture", run, data_url, figure.width, css_class)
