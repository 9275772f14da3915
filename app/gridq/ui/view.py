"""The base class of the page's views."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from gridq.session.session import Session
from gridq.ui.audience import OutputPolicy
from qcore.env import ACTION_OFFSETS, Position, World

Frame = dict[str, Any]  # output values, by the names that the templates bind
Inputs = tuple[object, ...]
KeyBindings = dict[str, Callable[[], None]]  # a key with the prefix "board:" requires focus on the grid

ARROW_KEYS = ("ArrowUp", "ArrowRight", "ArrowDown", "ArrowLeft")  # in the order of the actions


class Pointer(NamedTuple):
    kind: str  # hover, press, drag, tap or leave
    position: Position
    shift: bool

    @classmethod
    def parse_event(cls, value: object, world: World) -> Self | None:
        """Return the pointer event in `value`, or None if it is malformed or outside `world`."""
        rows, columns = world.shape
        match value:
            case {"kind": str(kind), "row": int(row), "column": int(column), "shift": bool(shift)}:
                if 0 <= row < rows and 0 <= column < columns:
                    return cls(kind, (int(row), int(column)), shift)
        return None


class View(OutputPolicy):
    """One part of the page. The control `name` calls the method `on_name` with the browser's raw value.

    An `InputError` from a handler or a `job` is shown as a notice. Other exceptions propagate as bugs.
    """

    tabs: ClassVar[tuple[str, ...]] = ("learn", "edit", "lessons")  # the tabs on which it is visible
    scene_key: ClassVar[str] = ""  # the key of its state in scenes; part of the stored format

    def __init__(self, session: Session, prefix: str = "") -> None:
        """`prefix` precedes the names of its outputs and controls, so that a page can have two instances."""
        self.session, self.prefix = session, prefix
        self.job: Iterator[object] | None = None  # the page runs it in time slices

    @property
    def children(self) -> Sequence[View]:
        """Nested views, which are visible whenever this one is."""
        return ()

    # Rendering

    def get_inputs(self) -> Inputs:
        """Return the arguments of `render_outputs`. It runs on every tick, so it must be cheap.

        The page renders the view again only when they compare unequal to the previous ones. Each must be
        immutable or a `Versioned`, such as `session.get_versioned()`.
        """
        return ()

    @staticmethod
    def render_outputs(*inputs: Any, **_: Any) -> Frame:
        """Return the outputs for `inputs`. It is static, so that it can depend on nothing else."""
        return {}

    def render_frame(self) -> Frame:
        """Return the current outputs, without memoization or `prefix`."""
        return self.render_outputs(*self.get_inputs())

    # Events

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        return getattr(self, f"on_{name}", None)

    def get_key_bindings(self) -> KeyBindings:
        return {}

    def handle_pointer(self, pointer: Pointer) -> bool:
        """Handle a pointer event on the grid. Return True to stop its propagation to later views."""
        return False

    def handle_handshake(self, handshake: dict[str, object]) -> None:
        """Handle the browser's first message, which has its address and its stored values."""

    # Lifecycle

    @property
    def is_busy(self) -> bool:
        """Whether it needs further calls of `run_slice`."""
        return self.job is not None

    def run_slice(self, seconds: float, deadline: float) -> None:
        pass

    def sync_state(self) -> None:
        """Update its state from the session's. The page calls it on every tick, before rendering."""

    def handle_tab_enter(self) -> None:
        """Called when the active tab enters `self.tabs`."""

    def handle_tab_leave(self) -> None:
        """Called when the active tab leaves `self.tabs`."""

    # Scenes

    def save_state(self, *, shared: bool = False) -> object:
        """Return its state as JSON values, or None. If `shared`, omit what is private to this user."""
        return None

    def get_scene_inputs(self) -> object:
        """Return a value that differs whenever `save_state()` does. Override it if that method is slow."""
        return self.save_state()

    def load_state(self, saved: object) -> None:
        """Restore the result of `save_state`. `saved` is untrusted, and may be None."""


def move_cursor(position: Position, action: int, world: World) -> Position:
    """Return `position` moved by the offset of `action`, clamped to the grid of `world`."""
    (row, column), (down, right), (rows, columns) = position, ACTION_OFFSETS[action], world.shape
    return min(max(row + down, 0), rows - 1), min(max(column + right, 0), columns - 1)
