"""The colors and styles of the page and of saved figures."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

# Each is (light, dark), and the page has it as a CSS custom property.
COLORS = {
    "page": ("#f3f5f9", "#10141b"),
    "card": ("#ffffff", "#1a202b"),
    "border": ("#d9dee7", "#313a4a"),
    "edge": ("#aab3c2", "#566175"),
    "text": ("#1b2230", "#e9edf4"),
    "muted": ("#525d70", "#a3aec0"),
    "accent": ("#0b62a8", "#6db9f5"),
    "on-accent": ("#ffffff", "#0d1320"),
    # Orange to blue, which every common kind of color vision tells apart.
    "low-2": ("#b8470a", "#ffa45c"),
    "low-1": ("#f5b06e", "#9c5420"),
    "zero": ("#ffffff", "#2c3443"),
    "high-1": ("#85bce6", "#24649e"),
    "high-2": ("#0a5ba0", "#7cc4fa"),
    "untried": ("#e1e4ea", "#181d26"),
    "wall": ("#343b49", "#6b7587"),
    "goal": ("#17804f", "#17804f"),
    "pit": ("#b3261e", "#b3261e"),
    "hole": ("#55627a", "#05070a"),
    "jump": ("#7a2e62", "#7a2e62"),
    "pickup-0": ("#00838f", "#00838f"),
    "pickup-1": ("#c2367f", "#c2367f"),
    "pickup-2": ("#6a4bc4", "#7f62d6"),
    "faint": ("#8a93a3", "#8b96a8"),
    "wrong": ("#d0006f", "#ff6fb5"),
    "lines": ("#7f8ba133", "#aab6cc24"),
    "wind": ("#1b223073", "#e9edf480"),
    "leap": ("#7a2e62", "#e79ad0"),
    "agent": ("#ffc53d", "#ffc53d"),
    "on-agent": ("#1b2230", "#1b2230"),
    "route": ("#1fe0a0", "#1fe0a0"),
    "teal": ("#00838f", "#4fd8e0"),
    "olive": ("#6b7a00", "#bfd44a"),
    "fall": ("#b3261e", "#ff8a80"),  # a pit in a chart
    "q": ("#8a35b5", "#d79bfa"),
    "r": ("#137347", "#55d69a"),
    "next": ("#8f5f00", "#f2c14e"),
    "next-outline": ("#d99400", "#f2c14e"),
    "white": ("#ffffff", "#ffffff"),
}
SERIES = ("accent", "low-2", "r", "q", "muted", "next", "wrong", "text", "teal", "olive")
SERIES_COLORS = {f"series-{index}": color for index, color in enumerate(SERIES)}
SERIES_COLORS |= {f"action-{index}": color for index, color in enumerate(SERIES)}  # these have solid lines
SERIES_COLORS |= {"": "accent", "pit": "fall", "hole": "low-2", "cut": "next", "best": "r"}

# A shade is an index into the palette: the ramp from 0 to 200, then one for each of TERRAIN_COLORS.
RAMP_COLORS = ("low-2", "low-1", "zero", "high-1", "high-2")
TERRAIN_COLORS = ("untried", "wall", "goal", "pit", "hole", "jump")
ZERO_SHADE, UNVISITED_SHADE = 100, 201
TEXT_COLORS = ("#ffffff", "#0d1320")  # on a dark and on a light shade


class Style(NamedTuple):
    """How a shape is painted. A color is a key of COLORS, "#rrggbb", or "" for none."""

    name: str = ""  # the CSS class on the page
    fill: str = ""
    stroke: str = ""
    width: float = 1
    dashes: tuple[float, ...] = ()
    opacity: float = 1
    font_size: float = 0
    is_bold: bool = False
    anchor: str = "start"  # or "middle" or "end"
    has_pixel_width: bool = False  # `width` is in pixels, whatever the size of a cell


_LABEL = Style("label", "white", font_size=25, is_bold=True, anchor="middle")
STYLES = {
    style.name: style
    for style in (
        _LABEL,
        _LABEL._replace(name="small-label", font_size=14),
        _LABEL._replace(name="large-label", font_size=27),
        Style("lines", stroke="lines", has_pixel_width=True),
        Style("symbol", "white"),
        Style("cross", stroke="white", width=6),
        Style("key-outline", width=6.5),
        Style("gem-facet", width=2),
        Style("badge-rim", width=4),
        Style("door-frame", width=7),
        _LABEL._replace(name="pickup-label", fill="text", font_size=19),
        Style("speck", width=55),
        Style("beacon", width=10, has_pixel_width=True),
        Style("beacon-rim", stroke="card", width=14, has_pixel_width=True),
        Style("ring", stroke="goal", width=6),
        Style("wind", stroke="wind", width=2.5),
        Style("leap", stroke="leap", width=3, dashes=(1, 7)),
        Style("leap-end", "jump", "leap", 3),
        Style("route", stroke="route", width=10, opacity=0.6),
        Style("route-elsewhere", stroke="route", width=4, opacity=0.45),
        Style("route-leap", stroke="route", width=7, dashes=(1, 16), opacity=0.6),
        Style("trace", stroke="q", width=11),
        Style("planned", "q", "card", 2),
        Style("queued", "card", "q", 2),
        Style("turned", stroke="q", width=4),
        Style("picked", stroke="text", width=4, dashes=(10, 9)),
        Style("halo", stroke="card", width=7.5),
        Style("updated", stroke="q", width=4.5),
        Style("successor", stroke="next-outline", width=4.5),
        Style("pointer", "q", "card", 2.5),
        Style("next-pointer", stroke="next-outline", width=4.5),
    )
}
# What a saved figure changes: its colors have no alpha channel, and it is often shown scaled down.
FIGURE_OVERRIDES: dict[str, dict[str, Any]] = {"lines": {"opacity": 0.45}, "wind": {"opacity": 0.55}}
FIGURE_OVERRIDES |= {"beacon": {"width": 16}, "beacon-rim": {"width": 24}}


def get_color(color: str, is_dark: bool = False) -> str:
    """Return `color` in the light or the dark theme as #rrggbb, without its alpha channel."""
    return color if color.startswith("#") else COLORS[color][is_dark][:7]


@cache
def get_palette(is_dark: bool = False) -> list[str]:
    """Return the color of each shade. static/drawing/palette.js does the same for the page's theme."""
    stops = np.array([get_channels(get_color(color, is_dark)) for color in RAMP_COLORS])
    positions = np.linspace(0, 2 * ZERO_SHADE, len(RAMP_COLORS))
    ramp = np.column_stack([np.interp(range(UNVISITED_SHADE), positions, channel) for channel in stops.T])
    terrain = [get_color(color, is_dark) for color in TERRAIN_COLORS]
    return [*("#" + bytes(rgb).hex() for rgb in ramp.astype(int).tolist()), *terrain]


@cache
def get_text_color(shade: int) -> str:
    """Return the dark or the light text color, whichever is legible on `shade`."""
    luminance = (np.array(get_channels(get_palette()[shade])) / 255) ** 2.2 @ [0.2126, 0.7152, 0.0722]
    return TEXT_COLORS[int(luminance > 0.2)]


def get_channels(color: str) -> list[int]:
    return list(bytes.fromhex(get_color(color)[1:]))
