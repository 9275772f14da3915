"""The Bokeh plot that every grid is drawn on."""

import json
from functools import cache

from bokeh.embed import json_item
from bokeh.models import ColumnDataSource, ImageRGBA, MultiLine, Plot, Range1d, Text

from gridq.drawing.marks import ARROW_SHAPES, ARROW_STYLES


def build_heatmap() -> Plot:
    """Return a plot with empty data sources, which the browser fills from each frame."""
    plot = Plot(
        x_range=Range1d(start=0, end=1, name="across"),
        y_range=Range1d(start=-1, end=0, name="down"),
        sizing_mode="stretch_both",
        toolbar_location=None,
        context_menu=None,
        min_border=0,
        outline_line_color=None,
        background_fill_color=None,
        border_fill_color=None,
    )
    glyphs = {
        "heatmap": ImageRGBA(image="image", x=0, y="y", dw="width", dh="height", origin="top_left"),
        "arrows": MultiLine(
            xs="xs", ys="ys", line_color="color", line_width="width", line_cap="round", line_join="round"
        ),
        "numbers": Text(
            name="labels",
            x="x",
            y="y",
            text="text",
            text_color="color",
            text_font_size={"field": "size"},
            text_align="center",
            text_baseline="middle",
        ),
    }
    columns = ("image", "x", "y", "width", "height", "xs", "ys", "color", "text", "size")
    for name, glyph in glyphs.items():
        plot.add_glyph(ColumnDataSource({column: [] for column in columns}, name=name), glyph)
    return plot


@cache
def serialize_plot() -> str:
    """Return the JSON of the plot and of the arrow geometry, which every grid of every client shares."""
    item = json_item(build_heatmap())
    item["doc"].pop("defs", None)  # of Panel's models, if it happens to be imported
    shapes = {
        name: [[(round(point.real, 2), round(point.imag, 2)) for point in points] for points in subpaths]
        for name, subpaths in ARROW_SHAPES.items()
    }
    return json.dumps({**item, "arrows": {"shapes": shapes, "styles": ARROW_STYLES}})
