"""The Share dialog: link, QR code, iframe snippet, scene file, figures and CSV downloads."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from gridq.drawing.display_list import Figure
from gridq.drawing.svg import render_svg
from gridq.session.session import Session
from gridq.session.solutions import find_solution
from gridq.settings import TABS
from gridq.sharing.limits import is_within_budget, serialize_scene
from gridq.sharing.link import MAX_LENGTH, write_link
from gridq.sharing.restore import Replay, build_scene
from gridq.sharing.scene import MAX_BYTES, Scene
from gridq.sharing.scope import Scope, list_fields
from gridq.templates import render_macro
from gridq.ui.learn.curve import Curve
from gridq.ui.learn.grid import Grid
from gridq.ui.share.source import SceneSource
from gridq.ui.upload import decode_upload
from gridq.ui.view import Frame, Inputs, View
from qcore import Run, sheets
from qcore.formats import get_max_table_bytes
from qcore.job import END_TURN, Job
from qcore.run import Reordering, better_order, iter_read_table
from qcore.validation import InputError, parse_choice
from qcore.verdict import Target

MAX_QR_LENGTH = 900  # characters; a denser code cannot be read across a room
CSV_LABELS = {"q": "Q-table", "episodes": "Episodes", "updates": "Updates"}
FIGURE_SUFFIXES = "svg", "png"
CUSTOM_RULE_ERROR = "A link or a scene file cannot hold your own rule. Download the Q-table instead."


class Share(View):
    tabs = tuple(TABS)

    def __init__(self, session: Session, page: SceneSource, class_address: str) -> None:
        super().__init__(session)
        self.page, self.class_address = page, class_address
        self.address = class_address  # of the page, with no query
        self._dialog = ""  # the browser closes the dialog when this becomes empty
        self._scene_json = ""  # of the scene that `_dialog` describes
        self._version: object = None
        self._reordering: Reordering | None = None  # of the table that was just opened
        self._table_inputs: object = None  # the run and its revision, to which `_reordering` applies

    def sync_state(self) -> None:
        """Close the dialog once the page no longer shows its scene."""
        if self._table_inputs != (self.session.run, self.session.run.revision):
            self._reordering = None
        sessions = self.page.active_sessions if self._dialog else []
        # A replay does not change the scene, and would serialize it on every tick.
        if sessions and not any(isinstance(each.driver, Replay) for each in sessions):
            version = [each.get_versioned() for each in sessions], self.page.get_scene_inputs()
            if version != self._version and self._build_scene().to_json() != self._scene_json:
                self._dialog = ""
            self._version = version

    def get_inputs(self) -> Inputs:
        return self._dialog, self._reordering.text if self._reordering else ""

    @staticmethod
    def render_outputs(dialog: str, reordering: str) -> Frame:
        offer = reordering and render_macro("share/share.reordering", reordering)
        return {"sharing": dialog and dialog + offer}

    def handle_handshake(self, handshake: dict[str, object]) -> None:
        address = handshake.get("address")
        if isinstance(address, str) and address.startswith(("http://", "https://")):
            self.address = self.class_address or address[:MAX_LENGTH]

    def on_share(self, _: object = None) -> None:
        import segno  # lazy: it adds 0.3 s to an export's start-up

        for session in self.page.sessions.values():
            if not isinstance(session.driver, Replay):
                session.stop_driver()
        scene = self._build_scene()
        self._scene_json = scene.to_json()
        display = scene.select_fields(Scope.EMBED).page
        link = self._build_link(scene)
        is_one_run = len(self.page.sessions) == 1
        future = scene.future if self.session.run.queued_transitions else None
        embed = is_one_run and self._build_link(
            replace(scene, page=display | {"view": "embed"}, future=future)
        )
        qr_code = 0 < len(link) <= MAX_QR_LENGTH and segno.make(link, error="L", mask=2, micro=False)
        self._dialog = render_macro(
            "share/share.sheet",
            steps={name: build_scene(session).step for name, session in self.page.sessions.items()},
            link=link,
            has_address=bool(self.address),
            is_quick=is_within_budget(scene),
            is_local=_is_local(self.address),
            code=qr_code and qr_code.svg_inline(omitsize=True, light="#fff", border=3),
            snippet=embed and render_macro("share/share.snippet", embed).strip(),
            sheets=self._get_csv_options(),
            figures=list(self._get_figures()),
            suffixes=FIGURE_SUFFIXES,
            table_error=self._get_table_error(),
            table_limit=get_max_table_bytes(self.session.run.world),
            limit=MAX_BYTES,
            error=CUSTOM_RULE_ERROR * self._has_custom_rule,
        )

    def on_export(self, kind: object) -> None:
        if kind == "scene":
            if self._has_custom_rule:
                raise InputError(CUSTOM_RULE_ERROR)
            self.session.queue_download("gridq-scene.json", serialize_scene(self._build_scene()))
            return
        choice = parse_choice("table", kind, *self._get_csv_options())
        sheet, _, learner = choice.partition("-")
        self.job = self._export_csv(choice, sheet, self.page.sessions[learner.upper()].run)

    def on_figure_file(self, name: object) -> None:
        """Download the figure `name` as SVG. The browser rasterizes it if `name` ends in .png."""
        names = [f"{figure}.{suffix}" for figure in self._get_figures() for suffix in FIGURE_SUFFIXES]
        view = self._get_figures()[(file := parse_choice("file", name, *names)).partition(".")[0]]
        self.job = self._export_figure(file, view.build_figure())

    def _export_figure(self, file: str, figure: Figure) -> Job[None]:
        """A job, since building and rendering a large grid each take a whole turn."""
        yield
        self.session.queue_download(f"gridq-{file}", render_svg(figure))

    def _get_figures(self) -> dict[str, Grid | Curve]:
        views = [view for view in self.page.visible_views if isinstance(view, Grid | Curve)]
        return {
            view.prefix.replace("_", "-") + ("grid" if isinstance(view, Grid) else "curve"): view
            for view in views
        }

    def on_open_scene(self, upload: object) -> None:
        self.job = self._import_scene(decode_upload(upload))

    def on_open_table(self, upload: object) -> None:
        self.job = self._import_table(decode_upload(upload))

    def on_reorder_table(self, _: object) -> None:
        if self._reordering:
            self.job = self._import_table(self._reordering.q)

    def _get_table_error(self) -> str:
        """Return why no Q-table can be opened now, or "" if one can."""
        spec = self.session.run.facts
        if len(self.page.sessions) > 1:
            return "To open your own Q-table, go to Learn."
        return "" if spec.takes_table else f"{spec.label} keeps no Q-table. To open yours, choose Q-learning."

    def _import_table(self, source: object) -> Job[None]:
        """Load the table in `source`, show its error against Q*, and offer any better action order."""
        table = yield from iter_read_table(self.session.run.world, source)
        yield END_TURN
        self.session.set_table(table)
        self.session.set_display(tab="learn", show="error", path=True)
        self._dialog, self._reordering = "", None
        run = self.session.run
        q, inputs = run.q, (run, run.revision)
        solution = yield from find_solution(Target(run.world, run.gamma))
        yield END_TURN
        reordering = better_order(solution, q)
        self._reordering, self._table_inputs = reordering, inputs
        self.session.show_notice(f"{reordering.text} Share can reorder it." if reordering else "")

    @property
    def _has_custom_rule(self) -> bool:
        return any(session.run.rule for session in self.page.sessions.values())

    def _build_scene(self) -> Scene:
        return self.page.build_scene(visible_only=True).select_fields(Scope.SHARE)

    def _build_link(self, scene: Scene) -> str:
        """Return the URL of `scene`, or "" if there is no address or the scene exceeds a link's limits."""
        with suppress(InputError):
            if self.address and not self._has_custom_rule and is_within_budget(scene):
                link = f"{self.address}?{write_link(scene, MAX_LENGTH)}"
                return link if len(link) <= MAX_LENGTH else ""
        return ""

    def _get_csv_options(self) -> dict[str, str]:
        return {
            f"{sheet}-{name.lower()}".rstrip("-"): f"{label} {name}".strip()
            for name in self.page.sessions
            for sheet, label in CSV_LABELS.items()
        } | ({"curve": "Curve"} if "curve" in self._get_figures() else {})

    def _export_csv(self, name: str, sheet: str, run: Run) -> Job[None]:
        if sheet == "q":
            text = yield from sheets.iter_q_csv(run)
        elif isinstance(view := self._get_figures().get(sheet), Curve):
            text = view.curves.build_chart().format_csv()
        elif sheet == "episodes":
            text = sheets.episodes_csv(run)
            if run.episodes > (row_count := len(run.lengths)):
                self.session.show_notice(
                    f"The page lists the first {row_count:,} episodes. Python's Run lists them all."
                )
        else:
            job, note = sheets.updates_csv(run), sheets.updates_note(run)
            self.session.show_notice("Listing the updates…")
            text = yield from job
            self.session.show_notice(note)
        self.session.queue_download(f"gridq-{name}.csv", text)

    def _import_scene(self, data: bytes) -> Job[None]:
        scene = yield from Scene.parse_json(data)
        preferences = {name: getattr(self.session.display, name) for name in list_fields(Scope.READER)}
        self.page.open_scene(replace(scene, page=scene.page | preferences))
        yield END_TURN
        self.on_share()


def _is_local(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    return host in ("localhost", "::1") or host.startswith("127.")
