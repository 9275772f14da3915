"""The lower half of the Compare tab: runs the form's `Experiment`, and shows its progress and charts."""

from html import escape

from gridq.comparison.experiment import Experiment, start_replay
from gridq.comparison.form import PlanForm
from gridq.comparison.plan import Plan, format_results_csv
from gridq.drawing.chart_figure import build_chart_figure
from gridq.drawing.svg import render_svg
from gridq.session.session import Session, Versioned
from gridq.settings import MEASURES
from gridq.templates import render_cached_macro, render_macro
from gridq.ui.compare.form import FormView
from gridq.ui.learn.picker import Picker
from gridq.ui.view import Frame, Inputs, View
from qcore.job import Job, clock
from qcore.validation import InputError, coerce_number, validate_integer

REDRAW_TICKS = 6


class SweepPanel(View):
    """A change of plan discards the result and, between Run and Cancel, starts a new experiment."""

    follower_outputs = ("announce", "bar", "charts", "progress", "*_button", "seed", "variant*")

    def __init__(self, session: Session, form: PlanForm, picker: Picker) -> None:
        super().__init__(session, "many_")
        self.form, self._form_view = form, FormView(session, form, picker)
        self.is_requested = False
        self.experiment: Experiment | None = None  # advanced only while `is_requested`
        self.error = ""
        self._plan: Plan | None = None
        self._seed = self._variant = 0

    @property
    def children(self) -> tuple[View, ...]:
        return (self._form_view,)

    @property
    def is_busy(self) -> bool:
        return bool(self.job) or self._is_running

    @property
    def _is_running(self) -> bool:
        return bool(self.is_requested and self.experiment and self.experiment.is_busy)

    def run_slice(self, seconds: float, deadline: float) -> None:
        self.sync_state()
        if self.experiment and self.is_requested and not self.job:
            self.experiment.run_slice(deadline)

    def split_deadline(self, deadline: float) -> float:
        """Return the deadline for the two learners, which leaves half of the time to a running sweep."""
        return (clock.now() + deadline) / 2 if self.is_busy else deadline

    def sync_state(self) -> None:
        if (plan := self.form.plan) != self._plan:
            self._plan, self._seed, self._variant = plan, min(self._seed, plan.seeds - 1), 0
            try:
                self.experiment, self.error = Experiment(plan), ""
            except InputError as error:
                self.experiment, self.error = None, str(error)

    def get_inputs(self) -> Inputs:
        experiment, is_running = self.experiment, self._is_running
        progress: object = experiment and (experiment.done_count, experiment.stop_reason)
        if is_running:
            progress = self.session.tick_count // REDRAW_TICKS
        versioned, selection = Versioned(experiment, (experiment, progress)), (self._variant, self._seed)
        return versioned, self.form.plan, self.error, self.is_requested, is_running, selection

    @staticmethod
    def render_outputs(
        versioned: Versioned[Experiment | None],
        plan: Plan,
        error: str,
        is_requested: bool,
        is_running: bool,
        selection: tuple[int, int],
    ) -> Frame:
        experiment = versioned.value
        variants = tuple(plan.format_label(*pair) for pair in experiment.variants) if experiment else ()
        has_result = experiment and experiment.done_count
        return {
            "cancel_button": {"hidden": not is_running},
            "run_button": {"disabled": not experiment},
            "result_button": {"disabled": not has_result},
            "seed_button": {"disabled": not has_result, "hidden": plan.is_planning_only},
            "bar": {"value": experiment.done_count / experiment.run_count if experiment else 0},
            "progress": escape(_format_progress(experiment, is_requested)),
            "announce": {"aria-live": "off" if is_running else "polite"},
            "charts": _render_charts(experiment, plan, error, is_running),
            "variants": render_cached_macro("compare/sweep.run_picker", variants, plan.seeds - 1),
            "variant": selection[0],
            "seed": selection[1],
        }

    def save_state(self, *, shared: bool = False) -> dict[str, object]:
        return self.form.save_state() | {"run": self.is_requested}

    def load_state(self, saved: object) -> None:
        if isinstance(saved, dict):
            self.form.load_state(saved)
            self.is_requested = saved.get("run") is True

    def on_run(self, _: object) -> None:
        """Run never cancels, since the blur of a field may have started the sweep just before the click."""
        self.sync_state()
        if not self._is_running:
            self._plan, self.is_requested = None, True
            self.sync_state()

    def on_cancel(self, _: object) -> None:
        self.sync_state()
        if self.experiment and self._is_running:
            self.experiment.stop_jobs("Cancelled.")
            self.is_requested = False

    def on_csv(self, _: object) -> None:
        self.sync_state()
        if (experiment := self.experiment) and experiment.done_count:
            self.job = self._download_csv(format_results_csv(experiment.plan, experiment.get_results()))

    def _download_csv(self, csv: Job[str]) -> Job[None]:
        self.session.queue_download("compare.csv", (yield from csv))

    def on_svg(self, index: object) -> None:
        self._download_chart(index, ".svg")

    def on_png(self, index: object) -> None:
        self._download_chart(index, ".png")  # the browser rasterizes the SVG

    def _download_chart(self, index: object, suffix: str) -> None:
        self.sync_state()
        if (experiment := self.experiment) and experiment.done_count:
            plots = experiment.build_plots(with_legend=True)
            index = _parse_index("The chart", index, len(plots))
            name = "greedy" if index else experiment.plan.measure
            self.session.queue_download(
                f"compare-{name}{suffix}", render_svg(build_chart_figure(plots[index].chart))
            )

    def on_seed(self, raw_value: object) -> None:
        self._seed = _parse_index("The seed", raw_value, self.form.fields.seeds)

    def on_variant(self, index: object) -> None:
        self.sync_state()
        if self.experiment:
            self._variant = _parse_index("The learner", index, len(self.experiment.variants))

    def on_open(self, _: object) -> None:
        """Replay the selected variant and seed in the Learn tab."""
        self.sync_state()
        if self.experiment:
            plan, (_, variant) = self.experiment.plan, self.experiment.variants[self._variant]
            start_replay(self.session, plan, variant._replace(seed=self._seed))
            measure = plan.measure if plan.measure in MEASURES else "return"
            self.session.set_display(tab="learn", measure=measure)


def _parse_index(name: str, raw_value: object, count: int) -> int:
    return validate_integer(name, coerce_number(raw_value, int), count - 1)


def _format_progress(experiment: Experiment | None, is_requested: bool) -> str:
    if not experiment or not (is_requested or experiment.stop_reason):
        return ""
    if experiment.done_count < experiment.run_count:
        counts = f"{experiment.done_count:,} of {experiment.run_count:,}"
        return f"{experiment.stop_reason} {counts} runs done".strip()
    if experiment.plan.is_planning_only:
        return "One run of each: planning leaves nothing to chance"
    seeds = experiment.plan.seeds
    return f"Means of {seeds:,} seeds, with 95% bands" if seeds > 1 else "Means of 1 seed"


def _render_charts(experiment: Experiment | None, plan: Plan, error: str, is_running: bool) -> str:
    if experiment and experiment.done_count:
        return render_macro("compare/sweep.plot_figures", experiment.build_plots(with_legend=False))
    prompt = "One run proves nothing. Press Run for the mean of each over many seeds."
    if plan.is_planning_only:
        prompt = "Press Run to see how each closes in on the exact values."
    status = "Working on the first seed…" if is_running else experiment and experiment.stop_reason
    return render_cached_macro("compare/sweep.placeholder", error or status or prompt)
