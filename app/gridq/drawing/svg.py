"""Writes a display list as SVG: for the page, with CSS classes, or as a file that needs no style sheet."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from html import escape

from gridq.drawing.display_list import Figure, Group, Path, Rect, Shape, Text
from gridq.drawing.theme import COLORS, STYLES, TEXT_COLORS, Style, get_channels, get_color, get_palette

FONTS = "Inter, Helvetica, Arial, 'Liberation Sans', 'DejaVu Sans', sans-serif"
INVALID_XML_CHARS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def render_svg(figure: Figure) -> str:
    """Return a complete SVG file, in the light theme on a white background."""
    _, width, height, title = figure
    shapes = [Rect(0, complex(width, height), Style(fill="card")), *figure.shapes]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" font-family="{FONTS}" fill="none" '
        f'stroke-linecap="round" stroke-linejoin="round"><title>{_escape_text(title)}</title>'
        f"{_render_shapes(shapes, _format_file_style)}</svg>"
    )


def render_shapes(*shapes: Shape) -> str:
    """Return SVG elements for the page, which follow its theme."""
    return _render_shapes(shapes, _format_page_style)


def render_adaptive_shapes(shapes: Iterable[Shape]) -> str:
    """Return SVG elements for any host page, which turn dark where its text is light, with no script."""
    return _render_shapes(shapes, _format_adaptive_style)


def render_layer(rows: int, columns: int, shapes: Sequence[Shape]) -> str:
    """Return an SVG that covers the page's grid, or "" if `shapes` is empty."""
    start = f'<svg viewBox="0 0 {100 * columns} {100 * rows}" preserveAspectRatio="none">'
    return f"{start}{render_shapes(*shapes)}</svg>" if shapes else ""


def build_theme_css() -> str:
    """Return COLORS and STYLES as CSS. static/page/theme.css sets --light and --dark."""
    colors = {f"--{name}": "var(--light, {}) var(--dark, {})".format(*pair) for name, pair in COLORS.items()}
    rules = [f".gridq {{{_format_css(colors)}}}"]
    for name, style in STYLES.items():
        properties = _get_properties(style, "var(--{})".format)
        properties |= {"vector-effect": "non-scaling-stroke"} if style.has_pixel_width else {}
        rules.append(f".layer svg .{name} {{{_format_css(properties)}}}")
    return "\n".join(rules)


def _render_shapes(shapes: Iterable[Shape], format_style: Callable[[Style], str]) -> str:
    def render_shape(shape: Shape) -> str:
        match shape:
            case Path(subpaths, style, is_closed, is_curved):
                data = "".join(_format_subpath(points, is_curved) + "z" * is_closed for points in subpaths)
                return f'<path{format_style(style)} d="{data}"/>' if data else ""
            case Rect(corner, size, style, radius):
                box = f'{_format_position(corner)} width="{size.real:g}" height="{size.imag:g}"'
                return f'<rect{format_style(style)} {box} rx="{radius:g}"/>'
            case Text(position, text, style):
                start = f"<text{format_style(style)} {_format_position(position)}>"
                return f"{start}{_escape_text(text)}</text>" if text else ""
            case Group(children, offset, scale, name, clip):
                matrix = " ".join(f"{z.real:zg} {z.imag:zg}" for z in (scale, scale * 1j, offset))
                attributes = f' class="{name}"' * bool(name)
                attributes += f' transform="matrix({matrix})"' * ((offset, scale) != (0, 1))
                content = "".join(map(render_shape, children))
                if clip:
                    clip_id = f"clip-{clip.size.real:g}-{clip.size.imag:g}-{offset.imag:g}"
                    attributes += f' clip-path="url(#{clip_id})"'
                    content = f'<clipPath id="{clip_id}">{render_shape(clip)}</clipPath>{content}'
                return f"<g{attributes}>{content}</g>"

    return "".join(map(render_shape, shapes))


def _format_subpath(points: Sequence[complex], is_curved: bool) -> str:
    first, *rest = [f"{_format_coordinate(point.real)} {_format_coordinate(point.imag)}" for point in points]
    return f"M{first}{'C' if is_curved else ' '}{' '.join(rest)}" if rest else f"M{first}h.1"


@lru_cache(maxsize=4096)  # a grid's shapes share few coordinates
def _format_coordinate(value: float) -> str:
    return f"{round(value, 1):zg}"


def _format_position(point: complex) -> str:
    return f'x="{round(point.real, 2):g}" y="{round(point.imag, 2):g}"'


def _get_properties(style: Style, format_color: Callable[[str], str]) -> dict[str, str]:
    properties = {
        "fill": style.fill and format_color(style.fill),
        "stroke": style.stroke and format_color(style.stroke),
        "stroke-width": style.width != 1 and f"{style.width:.4g}",
        "stroke-dasharray": " ".join(map(str, style.dashes)),
        "opacity": style.opacity != 1 and f"{style.opacity:.2g}",
        "font-size": style.font_size and f"{style.font_size:.4g}px",
        "font-weight": style.is_bold and "bold",
        "text-anchor": style.anchor != "start" and style.anchor,
    }
    return {name: str(value) for name, value in properties.items() if value}


@lru_cache(maxsize=1024)
def _format_file_style(style: Style) -> str:
    attributes = "".join(f' {name}="{value}"' for name, value in _get_properties(style, get_color).items())
    # Without crisp edges, the background shows between adjacent cells.
    return attributes + ' shape-rendering="crispEdges"' * (style.name == "shade")


def _format_adaptive_style(style: Style) -> str:
    """A browser without CSS relative colors ignores the style attribute, and draws the light theme."""
    # The dark ramp is light where the light one is dark, so the text on it is inverted too.
    palettes = (
        (get_palette(), get_palette(True)) if style.name == "shade" else (TEXT_COLORS, TEXT_COLORS[::-1])
    )
    dark_colors = dict(zip(*palettes, strict=True))

    def format_color(color: str) -> str:
        pairs = zip(
            get_channels(color), get_channels(dark_colors.get(color) or get_color(color, True)), strict=True
        )
        channels = (f"calc({light} + {dark - light}*clamp(0,g - 140,1))" for light, dark in pairs)
        return f"rgb(from currentColor {' '.join(channels)}/1)"

    colors = {name: format_color(color) for name in ("fill", "stroke") if (color := getattr(style, name))}
    return f'{_format_file_style(style)} style="{_format_css(colors)}"'


@lru_cache(maxsize=1024)
def _format_page_style(style: Style) -> str:
    """The class sets everything but the colors and the opacity that differ from those in STYLES."""
    local, base = (_get_properties(it, "var(--{})".format) for it in (style, STYLES.get(style.name, Style())))
    changed = {
        name: local[name] for name in ("fill", "stroke", "opacity") if local.get(name) != base.get(name)
    }
    return f' class="{style.name}"' * bool(style.name) + f' style="{_format_css(changed)}"' * bool(changed)


def _format_css(properties: Mapping[str, str]) -> str:
    return ";".join(f"{name}:{value}" for name, value in properties.items())


def _escape_text(text: str) -> str:
    return escape(INVALID_XML_CHARS.sub(" ", text), quote=False)
