"""Runs the sweeps of a `Plan` in time slices within one client's limits, and replays single runs of it."""

from dataclasses import replace

from gridq.comparison.charts import STYLE_COUNT, Levels, Plot, build_plots, compute_levels
from gridq.comparison.plan import Plan, Results, normalize_settings
from gridq.session.drivers import ReplayJump, Task
from gridq.session.jumps import advance_run
from gridq.session.session import KEEP_EPISODES, Session
from qcore import Run, Sweep, sweeping
from qcore.algorithms import ALGORITHMS
from qcore.job import Job, clock, run_until
from qcore.settings import Settings, override_world
from qcore.validation import InputError

MAX_SAMPLES = 1_000_000  # recorded episodes or steps, of up to 32 bytes each
MAX_STEPS = 500_000_000
MAX_SECONDS = 60  # of computation; a DQN step costs thousands of tabular steps


class Experiment:
    """Always advances the sweep with the fewest completed seeds, so that all curves progress evenly."""

    def __init__(self, plan: Plan) -> None:
        if (count := len(plan.series)) > STYLE_COUNT:
            raise InputError(f"{count} curves exceed the limit of {STYLE_COUNT} per chart. Use fewer values.")
        self.plan = plan
        self.variants = [(series, variant) for series in plan.series for variant in plan.get_variants(series)]
        seeds = {  # equivalent variants share one sweep, and a deterministic planner needs only one seed
            normalize_settings(variant): plan.seeds if ALGORITHMS[variant.algorithm].has_agent else 1
            for _, variant in self.variants
        }
        self.run_count = sum(seeds.values())
        if self.run_count * plan.length > MAX_SAMPLES:
            raise InputError(
                f"{self.run_count:,} runs of {plan.length:,} {plan.unit}s exceed this page's limit of "
                f"{MAX_SAMPLES:,} in all. Ask for fewer, or use gridq compare."
            )
        self._jobs = {key: sweeping(plan.world, seeds[key], **plan.build_kwargs(key)) for key in seeds}
        self._levels_job: Job[None] | None = self._load_levels()
        self.sweeps: dict[Settings, Sweep] = {}
        self.levels: Levels = {}
        self.stop_reason = ""  # the message to show if the sweeps stopped early
        self._elapsed = 0.0

    @property
    def is_busy(self) -> bool:
        return bool(self._jobs or self._levels_job)

    @property
    def done_count(self) -> int:
        return sum(sweep.completed_seeds for sweep in self.sweeps.values())

    def get_results(self) -> Results:
        """Return the sweeps that have at least one completed seed."""
        return [
            [
                replace(sweep, settings=variant)
                for variant in self.plan.get_variants(series)
                if (sweep := self.sweeps.get(normalize_settings(variant))) and sweep.completed_seeds
            ]
            for series in self.plan.series
        ]

    def build_plots(self, *, with_legend: bool) -> list[Plot]:
        return build_plots(self.plan, self.get_results(), self.levels, with_legend=with_legend)

    def run_slice(self, deadline: float) -> None:
        """Work until `deadline`, at least once. Sweeps precede the levels, which are slow in large worlds."""
        while self._jobs:
            self._advance_slowest()
            if clock.now() >= deadline:
                break
        if self._levels_job and run_until(self._levels_job, deadline):
            self._levels_job = None

    def _advance_slowest(self) -> None:
        start_time = clock.now()
        completed = {settings: sweep.completed_seeds for settings, sweep in self.sweeps.items()}
        settings = min(self._jobs, key=lambda key: completed.get(key, -1))
        try:
            sweep = self.sweeps[settings] = next(self._jobs[settings])
            if sweep.completed_seeds == sweep.seeds:
                del self._jobs[settings]
        except InputError as error:
            self.stop_jobs(str(error))
        self._elapsed += clock.now() - start_time
        if sum(sweep.steps for sweep in self.sweeps.values()) > MAX_STEPS:
            self.stop_jobs(f"Stopped at the limit of {MAX_STEPS:,} steps.")
        elif self._elapsed > MAX_SECONDS:
            self.stop_jobs(f"Stopped at the limit of {MAX_SECONDS} seconds.")

    def stop_jobs(self, reason: str) -> None:
        """Cancel the remaining work and keep the completed seeds."""
        self._levels_job = None
        if self._jobs:
            self._jobs, self.stop_reason = {}, reason

    def _load_levels(self) -> Job[None]:
        self.levels = yield from compute_levels(self.plan)


def start_replay(session: Session, plan: Plan, settings: Settings) -> None:
    """Replace the run of `session` by the run of `plan` that has `settings`, and jump to its end."""
    run = Run(plan.world, keep_episodes=KEEP_EPISODES, **settings._asdict())

    def replay_run() -> Task:
        for step, world in plan.changes:
            yield from advance_run(run, steps=step - run.steps)
            session.edit_world(override_world(world, settings._asdict())[0])
        if plan.unit == "step":
            yield from advance_run(run, steps=plan.length - run.steps)
        else:
            yield from advance_run(run, episodes=plan.length)

    session.set_run(run)
    session.start_driver(ReplayJump(replay_run()))
