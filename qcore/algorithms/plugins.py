"""Algorithms from other packages, which declare them in the entry point group `gridq.algorithms`."""

import json
from functools import cache
from pathlib import Path

from qcore.kernels.stored import IN_BROWSER

ENTRY_POINT_GROUP = "gridq.algorithms"
# An export has no package metadata, so it lists the references of its plugins in this file.
EXPORTED_LIST = Path(__file__).with_name("plugins.json")


@cache
def list_plugins() -> list[str]:
    """Return the "module:attribute" reference of each installed plugin, without importing it."""
    if IN_BROWSER:
        return json.loads(EXPORTED_LIST.read_text("utf-8")) if EXPORTED_LIST.exists() else []
    from importlib.metadata import entry_points  # lazy: most commands never need it

    return sorted({entry_point.value for entry_point in entry_points(group=ENTRY_POINT_GROUP)})
