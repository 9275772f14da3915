"""A world with its agent as an array, for Gymnasium's render_mode="rgb_array"."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gridq.drawing.grid import build_blank_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.figures.formats import render_pngs
from qcore import World
from qcore.env import Position

MAX_SIDE = 720  # px
CACHE_SIZE = 256


def render_rgb_array(world: World, agent: Position, layer: int = 0) -> NDArray[np.uint8]:
    """Return a new array, [y, x, channel]."""
    return np.array(Image.open(BytesIO(_render_png(world, agent, layer))).convert("RGB"))


@lru_cache(CACHE_SIZE)
def _render_png(world: World, agent: Position, layer: int) -> bytes:
    figure = build_grid_figure(build_blank_grid(world, layer=layer), agent=agent)
    return render_pngs([figure], min(1.0, MAX_SIDE / max(figure.width, figure.height)))[0]
