"""The scope of each field of `Scene.page`. An undeclared field stays in its owner's browser storage."""

from enum import Flag, auto


class Scope(Flag):
    SHARE = auto()  # written to links and scene files
    STUDENT = auto()  # copied to a student who continues from the teacher's page
    EMBED = auto()  # written to the iframe snippet
    RECORDING = auto()  # applied to a single-file export
    QUERY = auto()  # has a query parameter of its own in a link
    READER = auto()  # keeps the reader's value when a scene file or a figure is opened
    PREFERENCE = auto()  # persists between visits, and keeps its value when a figure is opened
    PUBLIC = SHARE | STUDENT


FIELD_SCOPES = {
    **dict.fromkeys(("tab", "lock"), Scope.PUBLIC | Scope.QUERY),
    **dict.fromkeys(("show", "path", "layer"), Scope.PUBLIC | Scope.QUERY | Scope.EMBED | Scope.RECORDING),
    **dict.fromkeys(("measure", "pick"), Scope.PUBLIC | Scope.QUERY | Scope.RECORDING),
    **dict.fromkeys(("predict", "speed", "stage"), Scope.PUBLIC | Scope.QUERY | Scope.EMBED),
    "more": Scope.SHARE | Scope.QUERY | Scope.PREFERENCE,
    "narrate": Scope.PUBLIC | Scope.QUERY | Scope.PREFERENCE,
    **dict.fromkeys(("view", "parts", "theme"), Scope.READER | Scope.QUERY),
    "drags": Scope.PUBLIC | Scope.RECORDING,
    # Each view's `scene_key`:
    "transitions": Scope(0),  # a draft; loaded transitions are in the change log
    **dict.fromkeys(
        ("card", "compare", "editor", "grid", "lessons", "rule", "textbook", "transport"), Scope.PUBLIC
    ),
}


def list_fields(scope: Scope) -> list[str]:
    """Return the names of the fields that have any flag of `scope`."""
    return [name for name, declared in FIELD_SCOPES.items() if declared & scope]
