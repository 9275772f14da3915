"""Access to static/: autoescaped Jinja templates, style sheets and scripts."""

from base64 import b64encode
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2

from gridq.drawing import marks, pickups
from gridq.drawing.svg import build_theme_css, render_shapes
from qcore.settings import ABOUT, TYPES

_PACKAGE = Path(__file__).parent
# static/ is inside the package in a wheel, and at the repository root in a checkout.
STATIC = _PACKAGE / "static" if (_PACKAGE / "static").is_dir() else _PACKAGE.parents[1] / "static"


@cache
def read_asset(name: str) -> str:
    return (STATIC / name).read_text("utf-8")


def list_assets(suffix: str) -> list[str]:
    """Return the relative paths of the assets that end in `suffix`, sorted by file name."""
    paths = sorted(STATIC.rglob(f"*{suffix}"), key=lambda file: file.name)
    return [file.relative_to(STATIC).as_posix() for file in paths]


def build_data_url(name: str, mime_type: str) -> str:
    return f"data:{mime_type};base64,{b64encode(read_asset(name).encode()).decode()}"


templates = jinja2.Environment(
    loader=jinja2.FunctionLoader(read_asset),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def has_slider(setting: str) -> bool:
    """Return whether `setting` has a slider: it is `step_reward`, or from 0 to 1 and rarely tiny."""
    is_unit_interval = TYPES[setting] is float and (ABOUT[setting].low, ABOUT[setting].high) == (0, 1)
    return setting == "step_reward" or (is_unit_interval and setting not in ("bonus", "threshold"))


# The output that shows or hides each setting, since softmax replaces ε-greedy.
SHOWN_WHEN = {"temperature": "with_softmax"} | {
    name: "without_softmax" for name in TYPES if name.startswith("epsilon")
}

templates.globals.update(ABOUT=ABOUT, TYPES=TYPES, SHOWN_WHEN=SHOWN_WHEN, has_slider=has_slider)
templates.globals.update(marks=marks, pickups=pickups, render_shapes=render_shapes)


def render_macro(macro: str, *arguments: Any, **keywords: Any) -> str:
    """Render `macro`, given as `directory/file.name`."""
    file, name = macro.split(".")
    return str(getattr(templates.get_template(f"{file}.html").module, name)(*arguments, **keywords))


render_cached_macro = lru_cache(maxsize=256)(render_macro)  # requires hashable arguments


def build_import_map() -> dict[str, dict[str, str]]:
    """Return an import map of data URLs, so that the scripts load in any host page."""
    return {
        "imports": {
            f"gridq/{name}": build_data_url(name, "text/javascript")
            for name in list_assets(".js")
            if not name.startswith("export/")
        }
    }


def build_style_sheet() -> str:
    return "\n".join([build_theme_css(), *map(read_asset, list_assets(".css"))])
