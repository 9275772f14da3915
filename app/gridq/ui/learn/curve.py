"""The chart: the learning curve, or the value history of the selected cell."""

from gridq.drawing.chart_figure import build_chart_figure
from gridq.drawing.curves import TITLES, RunCurves, list_measures, select_measure
from gridq.drawing.display_list import Figure
from gridq.session.sampler import Sampler
from gridq.session.session import Session, Versioned
from gridq.settings import read_display
from gridq.templates import render_cached_macro
from gridq.ui.audience import Spoiler
from gridq.ui.view import Frame, Inputs, View

REDRAW_TICKS = 15  # render interval while a driver runs


class Curve(View):
    tabs = ("learn", "lessons")
    follower_outputs = ("curve", "curve_heading", "measure")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._sampler = Sampler()

    @property
    def curves(self) -> RunCurves:
        session = self.session
        subject = session.selected_cell or select_measure(session.run, session.display.measure)
        return RunCurves(session, subject, self._sampler)

    @property
    def is_busy(self) -> bool:
        return self._is_sampling and self._sampler.is_busy

    @property
    def _is_sampling(self) -> bool:
        return self.session.is_part_visible("curve") and not self.session.is_jumping

    def run_slice(self, seconds: float, deadline: float) -> None:
        if self._is_sampling:
            self.curves.run_slice(deadline)

    def get_inputs(self) -> Inputs:
        """A redraw is also due when the samples are complete, and when auto speed holds at a milestone."""
        is_complete = not (self.session.driver or self._sampler.is_busy)
        version = (
            self.session.get_versioned(REDRAW_TICKS),
            is_complete,
            self.session.rate_controller.delay > 0,
        )
        return (Versioned(self, version),)

    @staticmethod
    def render_outputs(versioned: Versioned[Curve]) -> Frame:
        session = versioned.value.session
        if not session.is_part_visible("curve"):
            return {}
        measures = tuple((name, TITLES[name]) for name in list_measures(session.run))
        symbol = "V" if session.run.facts.has_v else "Q"
        return {
            "curve_heading": render_cached_macro(
                "page/fragments.curve_heading",
                measures,
                session.selected_cell
                and session.run.world.describe_state(session.selected_cell, session.displayed_layer),
                symbol,
                session.is_exact_withheld,
            ),
            "measure": select_measure(session.run, session.display.measure),
            "curve": versioned.value.curves.build_chart().render_html(),
        }

    def get_spoilers(self) -> dict[str, Spoiler]:
        return {"curve": Spoiler.CURVE}

    def build_figure(self) -> Figure:
        return build_chart_figure(self.curves.build_chart())

    def on_measure(self, name: object) -> None:
        """Select a measure. `display.measure` stores "change" as "steps", and "reward" as "return"."""
        stored = {"change": "steps", "reward": "return"}.get(str(name), name)
        self.session.set_display(measure=read_display("measure", stored))
