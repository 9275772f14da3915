"""The charts of one run: its learning curve, or the values of one cell over time."""

from typing import NamedTuple

import numpy as np

from gridq.drawing import history
from gridq.drawing.chart import Chart, Level, Line, build_chart
from gridq.session.episode_outcomes import EpisodeOutcome, classify_episodes
from gridq.session.sampler import Probe, Sampler
from gridq.session.session import Session
from gridq.settings import MEASURES
from gridq.text.numbers import format_number
from qcore import Run
from qcore.algorithms import PolicyKind
from qcore.env import ARROWS, FloatArray, Position, can_terminate

TITLES = MEASURES | {"reward": "Reward per step", "change": "Largest change of each sweep"}
OPTIMUM_FIELDS = {"steps": "length", "return": "episode_return", "reward": "reward_per_step"}
OUTCOME_STYLES = {  # (series, label)
    EpisodeOutcome.GOAL: ("", "reached a goal"),
    EpisodeOutcome.PIT: ("pit", "fell in a pit"),
    EpisodeOutcome.HOLE: ("hole", "fell in a hole"),
    EpisodeOutcome.TRUNCATED: ("cut", "cut short"),
    EpisodeOutcome.UNKNOWN: ("series-4", "any ending"),
}
MAX_MARKED_CHANGES = 5000  # only the latest of a run's changes are marked
MAX_JOINED_GAP = 1 / 16  # of the steps; sparser samples are dots, since a line would invent values
MAX_DOTTED_EPISODES = 60  # in a longer run, the episodes that reached a goal are a line instead of dots


def list_measures(run: Run) -> tuple[str, ...]:
    """Return the keys of TITLES that apply to `run`, the default first."""
    has_episodes = run.episodes or can_terminate(run.world)
    if not run.facts.has_agent:
        return "change", "error"
    if run.facts.has_fixed_policy:
        return "error", "return" if has_episodes else "reward"
    defaults = ("steps", "return") if has_episodes else ("reward",)
    return (*defaults, "error") if run.facts.policy == PolicyKind.GREEDY else defaults


def select_measure(run: Run, preferred: str) -> str:
    """Return `preferred` if it applies to `run`, or else its counterpart or the default."""
    measures = list_measures(run)
    if preferred == "return" and "reward" in measures:
        return "reward"
    return preferred if preferred in measures else measures[0]


class RunCurves(NamedTuple):
    """The chart of `subject`, which is one of `list_measures(run)` or a cell."""

    session: Session
    subject: str | Position
    sampler: Sampler

    @property
    def run(self) -> Run:
        return self.session.run

    def run_slice(self, deadline: float) -> None:
        """Replay the past steps that the chart needs, until `deadline`."""
        self.sampler.run_slice(self.run, self._get_probe(), deadline)

    def build_chart(self) -> Chart:
        """Chart the samples that are available so far."""
        if not isinstance(measure := self.subject, str):
            return self._plot_cell(measure)
        if measure == "reward":
            x, y = history.average_step_rewards(*self._get_series())
            lines, levels = [Line(x, y, dots=len(x) == 1)], self._get_levels(measure)
            return self._plot_steps(TITLES[measure], lines, levels, "This world has no end.")
        if measure == "error":
            lines = [_build_sampled_line(*self._get_series())] if self.run.steps else []
            empty = "How far the values are from the exact ones will show here."
            return self._plot_steps(TITLES[measure], lines, [Level(0.0, "best")], empty)
        return self._plot_sweeps() if measure == "change" else self._plot_episodes(measure)

    def _get_probe(self) -> Probe | None:
        run, solution = self.run, self.session.evaluator.solution
        match self.subject:
            case (_, _) as position:
                return Probe(history.read_state, (run.world, self._get_state(position), run.facts.has_v))
            case "error" if solution:
                return Probe(history.read_rms_error, (solution, run.facts.has_v))
            case "reward":
                return Probe(history.read_total_reward)
            case "change" if run.changes:
                return Probe(history.read_sweep_count, (run.learner.start_step,))
        return None

    def _get_state(self, position: Position) -> int:
        return self.run.world.state_space.encode_state(position, self.session.displayed_layer)

    def _get_series(self) -> tuple[FloatArray, FloatArray]:
        if not (probe := self._get_probe()):
            return np.zeros(0), np.zeros(0)
        return self.sampler.get_series(self.run, probe, self.session.displayed_run)

    def _plot_cell(self, position: Position) -> Chart:
        """Chart the cell's V, or the Q-value of each action, against the exact values."""
        solution, has_v, (steps, rows) = (
            self.session.evaluator.solution,
            self.run.facts.has_v,
            self._get_series(),
        )
        lines, levels = [], []
        for action, y in enumerate(rows.T):
            style, label = (
                ("", "") if has_v else (f"action-{action}", ARROWS[action] if rows.shape[1] > 1 else "exit")
            )
            lines.append(_build_sampled_line(steps, y, style, label))
            if solution:
                exact = self.run.world.state_space.to_states(
                    solution.values if has_v else solution.q[..., action]
                )
                levels.append(Level(exact[self._get_state(position)], style))
        name = self.run.world.describe_state(position, self.session.displayed_layer)
        title = f"{'V' if has_v else 'Q'} at {name}" + " (dashed: exact)" * bool(levels)
        return self._plot_steps(title, lines, levels, "The agent never stands here.")

    def _get_marks(self, *, by_episode: bool = False) -> list[tuple[float, str]]:
        changes = self.session.gestures.get_final_changes(self.run.changes[-MAX_MARKED_CHANGES:])
        return history.get_change_marks(changes, by_episode)

    def _get_levels(self, measure: str) -> list[Level]:
        """Return what the optimal policy achieves, and the best ε-soft one."""
        label = "best policy" if self.run.world.slip else "best"  # with slip, a lucky episode can beat it
        label, levels = "expected" if self.run.facts.has_fixed_policy else label, []
        evaluator = self.session.evaluator
        for best, name, series in (
            (evaluator.best, label, "best"),
            (evaluator.best_soft, "best ε-soft", "series-3"),
        ):
            if best and (value := getattr(best, OPTIMUM_FIELDS[measure])) is not None:
                text = format_number(value, 3 if abs(value) < 1000 else 6)
                levels.append(Level(value, series, f"{name}: {text}"))
        return levels

    def _plot_episodes(self, measure: str) -> Chart:
        lines = self._build_episode_lines(measure)
        y = history.average_by_episode(self.run, measure)[1]
        tail = y[len(y) // 10 :]  # the first returns are often so low that they would flatten the rest
        return build_chart(
            TITLES[measure],
            "episode",
            lines,
            self._get_levels(measure),
            self._get_marks(by_episode=True),
            log=measure == "steps",
            y_range=(tail.min(), y.max()) if measure == "return" and len(y) > 20 else None,
            empty="Each finished episode adds a point here.",
        )

    def _build_episode_lines(self, measure: str) -> list[Line]:
        """Separate episodes by outcome, so that a quick fall does not look like a short path to a goal."""
        run = self.run
        x, y = history.average_by_episode(run, measure)
        outcomes = classify_episodes(run)
        is_grouped, is_long = run.episodes > history.MAX_POINTS, run.episodes > MAX_DOTTED_EPISODES
        if (outcomes == EpisodeOutcome.GOAL).all() or (measure == "return" and is_grouped):
            return [Line(x, y, dots=not is_long)]
        lines = []
        for outcome, points in history.average_by_outcome(run, measure, outcomes).items():
            is_line = is_long and outcome in (EpisodeOutcome.GOAL, EpisodeOutcome.UNKNOWN)
            lines.append(Line(*points, *OUTCOME_STYLES[outcome], dots=not is_line, is_joined=is_line))
        if (unlisted := x > len(outcomes)).any():
            style, label = OUTCOME_STYLES[EpisodeOutcome.UNKNOWN]
            label *= EpisodeOutcome.UNKNOWN not in outcomes
            lines.append(Line(x[unlisted], y[unlisted], style, label))
        return lines

    def _plot_sweeps(self) -> Chart:
        """Use a logarithmic axis where possible: shrinking by γ at each sweep is then a straight line."""
        planning = self.session.displayed_run.planning
        assert planning
        stride = 1 + len(planning.ks) // (2 * history.MAX_POINTS)
        ks, changes = planning.ks[::stride].astype(float), planning.changes[::stride]
        is_log = bool(len(changes) and 0 < 100 * changes.min() < changes.max())
        lines, levels = [Line(ks, changes, dots=len(ks) <= MAX_DOTTED_EPISODES)], [Level(0.0, "best")]
        steps, counts = self._get_series()  # an improvement is a step but not a sweep
        first_step = steps.min(initial=np.inf)
        marks = [(float(np.interp(x, steps, counts)), it) for x, it in self._get_marks() if x >= first_step]
        empty = "Each sweep adds a point here."
        return build_chart(
            TITLES["change"], "sweep", lines, [] if is_log else levels, marks, log=is_log, empty=empty
        )

    def _plot_steps(self, title: str, lines: list[Line], levels: list[Level], empty: str) -> Chart:
        return build_chart(title, "step", lines, levels, self._get_marks(), empty=empty)


def _build_sampled_line(steps: FloatArray, values: FloatArray, style: str = "", label: str = "") -> Line:
    is_joined = len(steps) > 1 and bool(np.diff(steps).max() <= max(1, MAX_JOINED_GAP * steps[-1]))
    is_finite = np.isfinite(values)
    return Line(steps[is_finite], values[is_finite], style, label, dots=not is_joined, is_joined=is_joined)
