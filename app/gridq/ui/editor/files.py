"""The editor's text pane, and the upload and download of world files."""

import re
from typing import Any

from gridq.session.edit_history import EditHistory
from gridq.templates import render_cached_macro
from gridq.ui.editor import parsing
from gridq.ui.editor.rules import Rules
from gridq.ui.upload import decode_upload
from gridq.ui.view import Frame, Inputs, View
from qcore import World, WorldError
from qcore.formats import parse_world, read_world, write_world
from qcore.validation import InputError, parse_choice

PANES = ("rules", "text")


class Files(View):
    follower_outputs = ("panes", "*_pane")

    def __init__(self, history: EditHistory, rules: Rules) -> None:
        super().__init__(history.session)
        self.history, self.rules = history, rules
        self.pane = PANES[0]
        self.draft, self.error = "", ""  # invalid text is kept until it is corrected or discarded

    def get_inputs(self) -> Inputs:
        return self.session.run.world, self.pane, self.draft, self.error

    @staticmethod
    def render_outputs(world: World, pane: str, draft: str, error: str) -> Frame:
        frame: Frame = {"panes": render_cached_macro("editor/parts.pane_buttons", PANES, pane)}
        frame |= {f"{name}_pane": {"hidden": name != pane} for name in PANES}
        if pane == "text":
            frame["world_text"] = draft if error else write_world(world)
            frame["text_box"] = {"aria-invalid": "true" if error else "false"}
            frame["text_fault"] = render_cached_macro("editor/parts.error_message", error, "discard")
        return frame

    def save_state(self, *, shared: bool = False) -> Frame:
        saved = {"pane": self.pane} if self.pane != PANES[0] else {}
        return saved | ({"draft": self.draft, "fault": self.error} if self.error else {})

    def load_state(self, saved: Any) -> None:
        self.on_pane(saved.get("pane", PANES[0]))
        self.draft, self.error = (parsing.validate_text(saved.get(name, "")) for name in ("draft", "fault"))

    def on_pane(self, name: object) -> None:
        self.pane = parse_choice("pane", name, *PANES)

    def on_world_text(self, text: object) -> None:
        text = parsing.validate_text(text)
        try:
            world = parse_world(text)
        except WorldError as error:
            self.draft, self.error = text, str(error)
            return
        self.on_discard()
        self.history.replace_world(world)

    def on_discard(self, _: object = None) -> None:
        self.draft = self.error = ""

    def on_upload(self, encoded: object) -> None:
        try:
            world = read_world(decode_upload(encoded))
        except InputError as error:
            raise InputError(f"Nothing was loaded. {error}") from None
        self.on_discard()
        self.history.start_run(world)

    def on_save(self, _: object) -> None:
        if error := self.rules.error or self.error:
            raise InputError(f"Correct or discard the invalid text first; the file would omit it. {error}")
        world = self.session.run.world
        stem = "-".join(re.findall(r"[^\W_]+", world.name.lower()))[:60] or "world"
        self.session.queue_download(f"{stem}.toml", write_world(world))
