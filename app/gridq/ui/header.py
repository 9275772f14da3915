"""The page-wide outputs: tabs, theme, notices, visible parts and bound keys."""

from collections.abc import Callable

from gridq.session.session import Session, Versioned
from gridq.settings import PARTS, SETTING_PARTS, TABS, Display, read_display
from gridq.sharing.scope import Scope, list_fields
from gridq.templates import render_cached_macro
from gridq.ui.audience import Spoiler
from gridq.ui.view import Frame, Inputs, KeyBindings, View
from qcore.expressions import SETTING_INPUTS
from qcore.validation import UNBOUNDED

DISPLAY_CONTROLS = ("show", "path", "lock", "predict", "narrate", "theme")  # output unchanged
PREFERENCE_NAMES = list_fields(Scope.PREFERENCE)


class Header(View):
    tabs = tuple(TABS)
    follower_outputs = (
        *DISPLAY_CONTROLS,
        "announce",
        "more_button",
        "overlay_key",
        "part:*",
        "predict_box",
        "tabs",
    )

    def __init__(self, session: Session, get_page_bindings: Callable[[], KeyBindings]) -> None:
        """`get_page_bindings` returns all of the page's key bindings, whose names the browser needs."""
        super().__init__(session)
        self._get_page_bindings = get_page_bindings
        self._preferences: dict[str, object] = {}

    def get_inputs(self) -> Inputs:
        session = self.session
        return session.get_versioned(UNBOUNDED), session.notice, list(self._get_page_bindings())

    @staticmethod
    def render_outputs(versioned: Versioned[Session], notice: str, keys: list[str]) -> Frame:
        session, display = versioned.value, versioned.value.display
        spec = session.run.facts
        is_network = spec.has_agent and spec.derive_q and not spec.weights  # no Predict by hand
        return {
            **{name: getattr(display, name) for name in DISPLAY_CONTROLS},
            **{f"part:{part}": {"hidden": not session.is_part_visible(part)} for part in PARTS},
            "part:card": {"hidden": not any(map(session.is_part_visible, ("card", *SETTING_INPUTS)))},
            "part:sliders": {"hidden": not any(map(session.is_part_visible, ("sliders", *SETTING_PARTS)))},
            "part:narration": {"hidden": not (session.is_part_visible("narration") and display.narrate)},
            "root": {
                **{f"data-{name}": getattr(display, name) for name in ("theme", "tab", "view", "more")},
                "data-planner": not spec.has_agent,
            },
            "more_button": {"value": int(not display.more), "aria-expanded": str(display.more).lower()},
            "tabs": render_cached_macro("page/fragments.tabs", tuple(TABS.items()), display.tab),
            "notice": render_cached_macro("page/fragments.notice", notice),
            "overlay_key": render_cached_macro("drawing/layers.overlay_key", spec.overlay),
            "predict_box": {"hidden": bool(is_network and not display.predict)},
            "announce": get_aria_live(session),
            "playing": session.is_playing,
            "keys": keys,
        }

    def get_spoilers(self) -> dict[str, Spoiler]:
        return {"part:narration": Spoiler.EXPLANATION}

    def redact_frame(self, frame: Frame, prefix: str, withheld: Spoiler) -> Frame:
        """Add `root`, with the owner's tab but not their theme or layout."""
        root = {name: frame["root"][name] for name in ("data-tab", "data-planner")}
        root |= {"data-more": False, "data-view": "page"}
        return super().redact_frame(frame, prefix, withheld) | {"root": root}

    def handle_handshake(self, handshake: dict[str, object]) -> None:
        if isinstance(stored := handshake.get("preferences"), dict):
            self._preferences = {
                name: stored[name] for name in PREFERENCE_NAMES if isinstance(stored.get(name), bool)
            }
        self._apply_preferences()

    def load_state(self, saved: object) -> None:
        self._apply_preferences()

    def _apply_preferences(self) -> None:
        """Apply each stored preference, unless a link or a scene has set a non-default value."""
        display = self.session.display
        for name, value in self._preferences.items():
            if display.view == "page" and getattr(display, name) == Display.param[name].default:
                self.session.set_display(**{name: value})

    def _set_preference(self, name: str, raw_value: object) -> None:
        self._preferences[name] = value = read_display(name, raw_value)
        self.session.set_display(**{name: value})
        self.session.emit_event("preferences", {name: value})

    def on_more(self, is_open: object) -> None:
        self._set_preference("more", is_open)

    def on_narrate(self, is_on: object) -> None:
        self._set_preference("narrate", is_on)

    def on_dismiss(self, _: object) -> None:
        self.session.show_notice("")


def get_aria_live(session: Session) -> dict[str, str]:
    """Return the `aria-live` attribute, which is off while a driver runs."""
    return {"aria-live": "off" if session.driver else "polite"}
