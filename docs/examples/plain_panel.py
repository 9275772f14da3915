"""qcore under plain Panel sliders and a Bokeh heatmap: panel serve plain_panel.py"""

import numpy as np
import panel as pn
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from bokeh.transform import linear_cmap

import qcore

run = qcore.Run(qcore.load_world("maze"))  # Panel runs this file anew for each visitor


def slider(name):
    """A setting can change between any two steps."""
    widget = pn.widgets.FloatSlider(label=name, value=getattr(run, name), start=0, end=1, step=0.01)
    widget.param.watch(lambda event: setattr(run, name, event.new), "value")
    return widget


# Row 0 is at the top, so y is minus the row. A cell where the agent never stands has the value NaN.
rows, columns = (axis.ravel() for axis in np.indices(run.world.shape))
cells = ColumnDataSource({"x": columns, "y": -rows, "value": rows * 0.0, "label": [""] * rows.size})
arrows = ColumnDataSource({"x": columns, "y": -rows, "angle": rows * 0.0})
agent, curve = ColumnDataSource({"x": [], "y": []}), ColumnDataSource({"x": [], "y": []})

grid = figure(width=720, height=504, toolbar_location=None, tools="")
grid.axis.visible = grid.grid.visible = False
grid.rect("x", "y", 1, 1, source=cells, color=linear_cmap("value", "RdBu11", 1.5, -1.5, nan_color="dimgray"))
grid.text("x", "y", "label", source=cells, text_align="center", y_offset=26, text_font_size="12px")
grid.scatter("x", "y", angle="angle", marker="triangle", size=14, color="black", source=arrows)
grid.scatter("x", "y", size=24, color="gold", source=agent)
chart = figure(width=400, height=200, x_axis_label="Episode", y_axis_label="Steps", toolbar_location=None)
chart.line("x", "y", source=curve)
status = pn.pane.Markdown()


def tick():
    finished = run.episodes
    run.advance(steps=3)
    values = run.values.ravel()
    cells.data.update(value=values, label=["" if np.isnan(value) else f"{value:.2f}" for value in values])
    best = run.q.argmax(axis=-1).ravel()  # up, right, down or left: quarter turns clockwise
    arrows.data["angle"] = np.where(np.abs(values) > 0, best * -np.pi / 2, np.nan)
    agent.data = {"x": [run.state[1]], "y": [-run.state[0]]}
    if run.episodes > finished:
        curve.stream({"x": [run.episodes], "y": [run.lengths[-1]]})
    status.object = f"Episode {run.episodes} · Step {run.steps}"


pn.state.add_periodic_callback(tick, period=30)
pn.Row(grid, pn.Column(*map(slider, ("alpha", "gamma", "epsilon")), status, chart)).servable()
