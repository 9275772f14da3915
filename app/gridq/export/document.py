"""The HTML document that both export formats share."""

import gzip
import json
import re
from functools import cache
from importlib.resources import files
from typing import Any

from gridq.drawing.heatmap import serialize_plot
from gridq.templates import build_data_url, build_style_sheet, read_asset, templates

# A host page may have a full Bokeh of its own, so exported scripts use a global of another name.
BOKEH_GLOBAL, BOKEH_REFERENCE = "gridqBokeh", re.compile(r'\bBokeh(?=\.\w|" in window)')


@cache
def read_bokeh_script() -> str:
    """Return Bokeh's bundle, in which each module that the plot does not import is empty."""
    script = (files("bokeh") / "server/static/js/bokeh.min.js").read_text("utf-8")
    start, end = script.index("function _("), script.rindex("], 0, {")
    modules = re.split(r"(?<=,\n)(?=function _\()", script[start:end])  # `require` takes an index into these
    model_names = "|".join(re.findall(r'"type": "object", "name": "(\w+)"', serialize_plot()))
    pending = [0, *(index for index, it in enumerate(modules) if re.search(rf"class ({model_names}) ", it))]
    # The modules that register all models are kept, but what they import is not.
    used = {int(index) for index in re.findall(r'"models/(?:\w+/)*index":(\d+)', script[end:])}
    while pending:
        if (index := pending.pop()) not in used and index < len(modules):  # a local may shadow `require`
            used.add(index)
            require = re.escape(re.split(r"[(,)]", modules[index], maxsplit=2)[1])
            pending += map(int, re.findall(rf"(?<![\w$.]){require}\((\d+)\)", modules[index]))
    # Without its mark, this Bokeh leaves the usual global to one that loads later.
    header = script[:start].replace("bokeh.__bokeh__ = true", f"root.{BOKEH_GLOBAL} = bokeh")
    body = "".join(module if index in used else "function _(){},\n" for index, module in enumerate(modules))
    return header.replace("Bokeh[bokeh.version] = bokeh;", "") + body + script[end:]


def compress_json(value: object) -> bytes:
    return gzip.compress(json.dumps(value, ensure_ascii=False).encode(), mtime=0)


def read_module(path: str, data: dict[str, Any]) -> str:
    """Return the script at `path` in static/. export/data.js gets `data`, the plot and the style sheet."""
    if path != "export/data.js":
        return BOKEH_REFERENCE.sub(BOKEH_GLOBAL, read_asset(path))
    data = data | {"plot": serialize_plot(), "style": build_style_sheet()}
    return read_asset(path).replace("data = null", f"data = {json.dumps(data, ensure_ascii=False)}")


def render_document(template: str, **context: Any) -> str:
    icon = build_data_url("icon.svg", "image/svg+xml")
    return templates.get_template(template).render(icon=icon, **context)
