"""The audience of each output of a view: its owner alone, unless the view declares it for followers."""

from collections.abc import Mapping
from enum import Flag, auto
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, ClassVar


class Spoiler(Flag):
    """The kinds of content that can reveal an answer. For exact values, see `Session.withhold_exact`."""

    NONE = 0
    EXPLANATION = auto()  # prose about the world or the run
    CURVE = auto()
    UPDATE = auto()


class OutputPolicy:
    """The part of a view that selects the outputs which are broadcast to a classroom."""

    follower_outputs: ClassVar[tuple[str, ...]] = ()  # names or glob patterns, without the view's prefix

    def get_spoilers(self) -> Mapping[str, Spoiler]:
        """Return what each of `follower_outputs` can reveal in the current state, by output name."""
        return {}

    def redact_frame(self, frame: dict[str, Any], prefix: str, withheld: Spoiler) -> dict[str, Any]:
        """Return the followers' part of this view's `frame`, blanking outputs with a `withheld` spoiler."""
        shared = {name: frame[name] for name in _match_names(tuple(frame), prefix, self.follower_outputs)}
        for name, spoiler in self.get_spoilers().items():
            if spoiler & withheld and prefix + name in shared:
                shared[prefix + name] = "" if isinstance(shared[prefix + name], str) else {"hidden": True}
        return shared


@cache
def _match_names(names: tuple[str, ...], prefix: str, patterns: tuple[str, ...]) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, prefix + pattern) for pattern in patterns)]
