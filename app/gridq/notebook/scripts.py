"""The scripts and styles of a notebook widget. They are sent as a message, so notebooks do not save them."""

import gzip
import json
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from gridq.export.document import read_bokeh_script
from gridq.templates import build_style_sheet, list_assets, read_asset


class ScriptBundle(NamedTuple):
    version: str  # one browser tab may hold notebooks whose kernels have different ones
    compressed: bytes


@cache
def get_script_bundle() -> ScriptBundle:
    contents = {
        "modules": {f"gridq/{name}": read_asset(name) for name in list_assets(".js")},
        "bokeh": read_bokeh_script(),
        "style": build_style_sheet(),
    }
    text = json.dumps(contents).encode()
    return ScriptBundle(sha256(text).hexdigest()[:16], gzip.compress(text, 6))
