"""Watch Q-learning learn. The names here load on first use, so that the command line starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gridq.figures.save import save_figure
    from gridq.sharing.link import load_scene
    from gridq.widget import Widget

__all__ = ["Widget", "load_scene", "save_figure"]

_MODULES = {"Widget": "gridq.widget", "load_scene": "gridq.sharing.link", "save_figure": "gridq.figures.save"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"gridq has no {name!r}.")
    return getattr(import_module(_MODULES[name]), name)
