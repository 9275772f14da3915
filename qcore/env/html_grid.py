"""HTML tables of worlds and values, for `_repr_html_` in notebooks."""

from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcore.env.cells import ARROWS, FLOOR, WALL

MAX_SIDE = 30  # rows and columns shown, at most
_CELL_STYLE = "width:3.6em;height:3.2em;padding:0;border:1px solid #8885;text-align:center;line-height:1.2"


def render_html_grid(
    world: Any, caption: str, values: NDArray[np.float64] | None = None, best: NDArray[np.bool_] | None = None
) -> str:
    """Render a `World` (untyped, as it imports this module), with `values` shaded and `best` as arrows."""
    space = world.state_space
    values = np.full(space.shape, np.nan) if values is None else values
    limit = abs(values[np.isfinite(values)]).max(initial=1e-12)

    def render_cell(layer: int, row: int, column: int) -> str:
        index = space.get_index((row, column), layer)
        label, value = world.map[row][column], values[index]
        text, color = "" if label in (FLOOR, WALL) else f"<b>{escape(label)}</b>", "transparent"
        if label == WALL:
            color = "#4b5566"
        elif best is not None and not np.isnan(value):
            actions = [] if world.legend[label].ends else np.flatnonzero(best[index]).tolist()
            arrows = "·" if len(actions) == world.moves else "".join(ARROWS[action] for action in actions)
            text += f" {arrows}<br>{value:z.3g}"
            rgb = "42,130,205" if value > 0 else "230,120,30"
            color = f"rgba({rgb},{0.6 * min(1, abs(value) / limit):.2f})"
        return f'<td style="{_CELL_STYLE};background:{color}">{text}</td>'

    rows, columns = (min(size, MAX_SIDE) for size in world.shape)
    if (rows, columns) != world.shape:
        caption += f" (the top left {rows} × {columns})"
    html = f"<p><b>{escape(world.name or 'World')}</b>: {escape(caption)}</p>"
    for layer in range(1 if best is None else space.layer_count):
        lines = ("".join(render_cell(layer, row, column) for column in range(columns)) for row in range(rows))
        body = "".join(f"<tr>{line}</tr>" for line in lines)
        if world.pickups and best is not None:
            body = f"<caption>{escape(world.describe_layer(layer))}</caption>{body}"
        html += f'<table style="border-collapse:collapse;font-size:12px">{body}</table>'
    return html
