"""The Edit world tab: brushes, rules and files, which share one history."""

from gridq.session.edit_history import EditHistory
from gridq.session.session import Session
from gridq.templates import render_cached_macro
from gridq.ui.editor.brushes import Brushes
from gridq.ui.editor.files import Files
from gridq.ui.editor.rules import Rules
from gridq.ui.view import Frame, Inputs, KeyBindings, Pointer, View
from qcore.validation import MAX_BYTES


class Editor(View):
    tabs = ("edit",)
    scene_key = "editor"
    follower_outputs = ("editor", "redo_button", "undo_button")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.history = EditHistory(session)
        self.brushes = Brushes(self.history)
        self.rules = Rules(self.history)
        self.files = Files(self.history, self.rules)

    @property
    def children(self) -> tuple[View, ...]:
        return self.brushes, self.rules, self.files

    def get_inputs(self) -> Inputs:
        return self.history.can_undo, self.history.can_redo

    @staticmethod
    def render_outputs(can_undo: bool, can_redo: bool) -> Frame:
        return {
            "editor": render_cached_macro("editor/parts.editor_cards", MAX_BYTES),
            "undo_button": {"aria-disabled": "false" if can_undo else "true"},
            "redo_button": {"aria-disabled": "false" if can_redo else "true"},
        }

    def save_state(self, *, shared: bool = False) -> object:
        """Return the non-default control values. The world is saved with the run."""
        return self.brushes.save_state() | self.rules.save_state() | self.files.save_state() or None

    def get_scene_inputs(self) -> object:
        return self.brushes.get_controls(), self.rules.save_state(), self.files.save_state()

    def load_state(self, saved: object) -> None:
        for view in self.children:
            view.load_state(saved if isinstance(saved, dict) else {})

    def get_key_bindings(self) -> KeyBindings:
        history: KeyBindings = {"Ctrl+z": self.on_undo, "Ctrl+Shift+z": self.on_redo, "Ctrl+y": self.on_redo}
        return self.brushes.get_key_bindings() | history

    def handle_pointer(self, pointer: Pointer) -> bool:
        return self.brushes.handle_pointer(pointer)

    def on_undo(self, _: object = None) -> None:
        self.brushes.cancel_stroke()
        self.history.undo_edit()

    def on_redo(self, _: object = None) -> None:
        self.brushes.cancel_stroke()
        self.history.redo_edit()
