"""Run the seeds of a sweep: one at a time, or a block of short ones in one call."""

from functools import lru_cache
from typing import Any, NamedTuple, cast

import numpy as np

from qcore.env.dynamics import Dynamics, FloatArray, get_dynamics, sample_start
from qcore.env.world import World
from qcore.exact.target import Target, get_exact_values, solving_for
from qcore.experiments import rollouts
from qcore.experiments.results import Sweep
from qcore.job import BatchSizer, Job, finish
from qcore.kernels.batch import PerCall, call_batch
from qcore.kernels.slots import ArgumentCache
from qcore.learning.loop import EpisodeLog, RunCounters
from qcore.run.custom_rule import CustomRule
from qcore.run.episode_limits import get_step_limit
from qcore.run.learner import Learner
from qcore.validation import UNBOUNDED, InputError

BLOCK_COST, BLOCK_BYTES = 1_000_000, 4_000_000  # the most for one block; a cost is in Q-learning steps
STEP_MARGIN = 20  # a seed in a block may take this many times the mean steps


class PolicySnapshots(NamedTuple):
    """The Q-tables saved between two changes, to be evaluated in the world of that period."""

    dynamics: Dynamics
    tables: FloatArray  # [check, state, action]
    checks: slice


class Worker:
    """Fills rows of `result` in batches. `wait` allows blocking on the compiler."""

    def __init__(self, result: Sweep, rule: CustomRule | None, *, wait: bool) -> None:
        self.result, self.rule, self.wait, self.steps = result, rule, wait, 0
        self.train_sizer, self.rollout_sizer = BatchSizer(), BatchSizer()
        self.check_slots = np.full(result.length, -1, np.int64)
        self.check_slots[result.checks - 1] = np.arange(len(result.checks))
        self.horizon = result.horizon
        self.exact_cache: dict[tuple[Target, bool], FloatArray] = {}
        self.learner: Learner | None = None
        self.last_arguments = ArgumentCache()
        self.cached_plan: tuple[Learner, list[PolicySnapshots]] | None = None

    def fill_row(self, row: int) -> Job[None]:
        result, seed = self.result, self.result.settings.seed + row
        if self.cached_plan:
            learner, snapshots = self.cached_plan
            result.recorded_errors[row] = learner.log.errors
            learner.apply_change("seed", seed)
        else:
            learner = self._prepare_learner(seed)
            try:
                snapshots = yield from self._train_learner(learner, row)
            except InputError as error:
                raise InputError(f"Seed {seed}: {error}") from None
            if not learner.algorithm.has_agent and not learner.start_step:  # deterministic: run it once
                self.cached_plan = learner, snapshots
        result.episode_counts[row] = learner.now.episodes
        result.diverged[row] = bool(learner.agent.memory.describe_divergence())
        for period in snapshots:  # after training, so that rollouts do not shift its random numbers
            yield from self._evaluate_greedy(learner, period, row)

    def get_block_limit(self, mean_steps: int) -> int:
        """Return how many seeds of `mean_steps` steps `fill_block` may take, or 0. Call `fill_row` first."""
        learner = cast(Learner, self.learner)
        cost = mean_steps * learner.algorithm.estimate_cost(learner.agent.settings)
        size = learner.snapshot_bytes + learner.log.tables.nbytes
        is_supported = rollouts.rollout_kernel.is_compiled and not self.result.changes
        return min(BLOCK_COST // max(cost, 1), BLOCK_BYTES // size) if is_supported else 0

    def fill_block(self, rows: range, mean_steps: int) -> list[int]:
        """Fill `rows` with one call to learn and one to evaluate. Return those that still need `fill_row`."""
        result, count, block = self.result, len(rows), slice(rows.start, rows.stop)
        seeds = result.settings.seed + np.array(rows)
        starts = np.array([_sample_start(result.world, seed) for seed in seeds.tolist()], np.uint64)
        learner = self._prepare_learner(seeds.item(0))
        if (learner.agent.rng.bit_generator.state["state"]["state"] != starts[0, 1:]).any():
            return list(rows)  # the initial memory is random, so the seeds cannot start from copies of it
        finish(learner.iter_solve_policy())
        exact = finish(self._solve_target(learner)) if result.measure == "error" else np.zeros(0)
        rng = PerCall(starts[:, 1:], learner.agent.rng)
        settings, memory = learner.agent.settings, _repeat_arrays(learner.agent.memory, count)
        settings = settings._replace(seed=cast(int, PerCall(seeds)))
        agent = _repeat_arrays(learner.agent, count)._replace(settings=settings, memory=memory, rng=rng)
        tables = np.zeros((count, len(result.checks), *learner.agent.q.shape))
        curves = result.all_returns, result.all_lengths, result.cumulative_by_step, result.recorded_errors
        returns, lengths, *metrics = (PerCall(curve[block]) for curve in curves)
        log = cast(Any, EpisodeLog)(
            returns, lengths, learner.log.trail, *metrics, exact, self.check_slots, PerCall(tables)
        )
        now, by_step = learner.now._replace(state=cast(int, PerCall(starts[:, 0]))), result.unit == "step"
        step_limit = min(STEP_MARGIN * mean_steps, learner.algorithm.max_episode_steps)
        limits = (result.length, UNBOUNDED) if by_step else (step_limit, result.length)
        arguments = learner.dynamics, agent, log, now, *limits
        counters = RunCounters._make(np.array(call_batch(learner.kernel, count, *arguments)["f0"].tolist()).T)

        result.episode_counts[block] = counters.episodes
        for index, row in enumerate(rows):
            fields = (each.values[index] if isinstance(each, PerCall) else each for each in memory)
            result.diverged[row] = bool(memory._make(fields).describe_divergence())
        outputs = result.greedy_returns[block], result.greedy_lengths[block], result.greedy_ended[block]
        batch = rollouts.Rollouts._make(map(PerCall, (tables.reshape(count, -1, tables.shape[-1]), *outputs)))
        call_batch(
            rollouts.rollout_kernel, count, learner.dynamics, batch, rng, self.horizon, 0, 0, UNBOUNDED
        )
        is_unfinished = np.less(counters.steps if by_step else counters.episodes, result.length)
        for output in outputs:
            output[is_unfinished] = 0
        return [rows[index] for index in np.flatnonzero(is_unfinished)]

    def _prepare_learner(self, seed: int) -> Learner:
        """Return a learner for `seed`, reusing the previous one unless the sweep has changes."""
        if self.learner and not self.result.changes:
            self.learner.reset_with_seed(seed)
        else:
            self.learner = Learner(self.result.world, self.result.settings._replace(seed=seed), 0, self.rule)
        return self.learner

    def _train_learner(self, learner: Learner, row: int) -> Job[list[PolicySnapshots]]:
        result, snapshots, check_count = self.result, [], 0
        steps, episodes = (result.length, UNBOUNDED) if result.unit == "step" else (UNBOUNDED, result.length)
        rows = result.all_returns[row], result.all_lengths[row], learner.log.trail
        for step, name, value in (*result.changes, (UNBOUNDED, "", None)):
            yield from learner.iter_solve_policy()
            if step > learner.now.steps:
                exact = (yield from self._solve_target(learner)) if result.measure == "error" else np.zeros(0)
                tables = np.empty((len(result.checks), *learner.agent.visits.shape))
                curves = result.cumulative_by_step[row], result.recorded_errors[row]
                learner.log = EpisodeLog(*rows, *curves, exact, self.check_slots, tables)
                yield from self._advance_learner(learner, min(step, steps), episodes, result.seeds - row - 1)
                reached = learner.now.steps if result.unit == "step" else learner.now.episodes
                first, check_count = check_count, int(result.checks.searchsorted(reached, "right"))
                snapshots.append(PolicySnapshots(learner.dynamics, tables, slice(first, check_count)))
            if learner.now.steps == steps or learner.now.episodes == episodes:
                break
            learner.apply_change(name, value)
        return snapshots

    def _advance_learner(
        self, learner: Learner, last_step: int, last_episode: int, rows_left: int
    ) -> Job[None]:
        def run_batch(steps: int) -> int:
            before = learner.now.steps
            if before < last_step and learner.now.episodes < last_episode:
                limit = get_step_limit(learner) if last_step == UNBOUNDED else last_step
                learner.run_steps(min(limit, before + steps), last_episode)
                self.steps += learner.now.steps - before
            return learner.now.steps - before

        if self.result.changes:  # a step may cost far more than it did before the change
            self.train_sizer.reset_size()
        elapsed = 0.0
        for seconds in self.train_sizer.run_batches(run_batch):
            elapsed += seconds
            learner.kernel.compile_if_needed(elapsed * rows_left, learner.get_arguments(), wait=self.wait)
            yield

    def _solve_target(self, learner: Learner) -> Job[FloatArray]:
        """Return the exact values that `learner` converges to, as [state]. A decaying ε is at its floor."""
        settings, algorithm = learner.agent.settings, learner.algorithm
        epsilon = min(settings.epsilon, 1.0 if settings.epsilon_decay == 1 else settings.epsilon_floor)
        key = algorithm.get_target(learner.world, settings, epsilon), algorithm.has_v
        if key not in self.exact_cache:
            values = get_exact_values((yield from solving_for(key[0])), algorithm.has_v)
            self.exact_cache[key] = learner.world.state_space.to_states(values)
        if np.isnan(self.exact_cache[key]).all():
            raise InputError("Every exact value is infinite, so the error is undefined. Choose a γ below 1.")
        return self.exact_cache[key]

    def _evaluate_greedy(self, learner: Learner, snapshots: PolicySnapshots, row: int) -> Job[None]:
        result, (dynamics, tables, checks) = self.result, snapshots
        outputs = result.greedy_returns, result.greedy_lengths, result.greedy_ended
        returns, lengths, terminated = (cast(Any, output[row, checks]) for output in outputs)
        batch = rollouts.Rollouts(tables[checks].reshape(-1, tables.shape[-1]), returns, lengths, terminated)
        kernel, fixed_args = rollouts.rollout_kernel, (dynamics, batch, learner.agent.rng, self.horizon)
        table = state = 0

        def run_batch(steps: int) -> int:
            nonlocal table, state
            if table == len(batch.returns):
                return 0
            table, state, remaining = kernel(*fixed_args, table, state, steps, last=self.last_arguments)
            return int(steps - remaining)

        for seconds in self.rollout_sizer.run_batches(run_batch):
            remaining_seconds = seconds * (result.seeds - row - 1)
            kernel.compile_if_needed(remaining_seconds, (*fixed_args, 0, 0, 0), wait=self.wait)
            yield


@lru_cache(maxsize=4096)  # the sweeps of a comparison share their seeds
def _sample_start(world: World, seed: int) -> tuple[int, ...]:
    """Return the start state of `seed`, and then the four words of its generator's state."""
    rng = np.random.Generator(np.random.SFC64(seed))
    return int(sample_start(get_dynamics(world), rng)), *rng.bit_generator.state["state"]["state"].tolist()


def _repeat_arrays(record: Any, count: int) -> Any:
    """Return `record` with a copy of each writeable array for each of `count` calls."""
    return record._make(
        PerCall(field[None].repeat(count, 0))
        if isinstance(field, np.ndarray) and field.flags.writeable
        else field
        for field in record
    )
