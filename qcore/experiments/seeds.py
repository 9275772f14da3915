"""Run one configuration over consecutive seeds."""

import math
import os
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from qcore.algorithms import get_algorithm, get_kernel, resolve_settings
from qcore.env.dynamics import can_terminate
from qcore.env.world import World
from qcore.experiments.results import Sweep, default_measure, validate_measure
from qcore.experiments.worker import Worker
from qcore.job import SLICE_SECONDS, clock, finish
from qcore.kernels.stored import IN_BROWSER
from qcore.run.custom_rule import CustomRule, make_custom_rule
from qcore.run.learner import validate_compatibility
from qcore.settings import (
    WORLD_SETTINGS,
    Settings,
    override_world,
    validate_setting,
    validate_world,
)
from qcore.validation import InputError, format_value, is_list, validate_integer

DEFAULT_SEEDS, DEFAULT_EPISODES, DEFAULT_CHECKS = 100, 500, 10
MAX_EPISODES = 20_000_000  # seeds × episodes, or seeds × steps; each takes up to 32 bytes
MAX_CHECKS = 100

ProgressCallback = Callable[[int, int], object]  # called with (completed runs, total runs)
Changes = Iterable[tuple[int, str, Any]]


def sweep(
    world: World,
    seeds: int = DEFAULT_SEEDS,
    episodes: int | None = None,
    *,
    threads: int | None = None,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> Sweep:
    """Run one configuration over consecutive seeds, starting from the `seed` setting.

    Args:
        world: The world to learn in.
        seeds: The number of runs.
        episodes: The episodes in each run; 500 unless this or `steps` is given.
        threads: The thread count, by default one per core. It does not affect the result.
        progress: Called with the numbers of completed and total runs.
        **keywords: The settings and `rule` of a `Run`; `steps`, in place of `episodes`; `changes`, a list of
            (step, name, value) for a setting or the world; `measure`, a key of `MEASURES`; and `checks`,
            the number of greedy evaluations in each run.

    Returns:
        A `Sweep` with a row for each seed.

    Raises:
        InputError: An argument is invalid, the total passes `MAX_EPISODES`, or an episode cannot end.
    """
    result, rule = _allocate_sweep(world, seeds, episodes, **keywords)
    threads = (os.cpu_count() or 1) if threads is None else validate_integer("threads", threads, 1024, 1)
    kernel = get_kernel(result.settings.algorithm, world.moves)
    report = progress or (lambda done, total: None)
    worker, done = Worker(result, rule, wait=True), 0
    # Only compiled code releases the GIL. The first seed fills the exact-value cache that the threads share.
    while done < seeds and not (done and kernel.is_compiled and not rule and not IN_BROWSER):
        finish(worker.fill_row(done))
        done += 1
        report(done, seeds)
    if done < seeds:
        _run_in_threads(worker, done, threads, report)
    steps = seeds * result.length if result.unit == "step" else int(result.lengths.sum())
    return replace(result, steps=steps)


def sweeping(
    world: World, seeds: int = DEFAULT_SEEDS, episodes: int | None = None, **keywords: Any
) -> Generator[Sweep]:
    """Run `sweep(world, seeds, episodes, **keywords)` incrementally, without waiting for the compiler.

    Yields:
        A `Sweep` of the completed seeds every few milliseconds, and finally the whole result.
    """
    result, rule = _allocate_sweep(world, seeds, episodes, **keywords)  # validates before the first next()

    def generate_results() -> Generator[Sweep]:
        worker, resume_time = Worker(result, rule, wait=False), clock.now()
        for row in range(seeds):
            for _ in worker.fill_row(row):
                if clock.now() - resume_time > SLICE_SECONDS:
                    yield replace(result.take_seeds(row), steps=worker.steps)
                    resume_time = clock.now()
        yield replace(result, steps=worker.steps)

    return generate_results()


def sweep_setting(
    world: World,
    name: str,
    values: Iterable[Any],
    seeds: int = DEFAULT_SEEDS,
    episodes: int | None = None,
    *,
    progress: ProgressCallback | None = None,
    **keywords: Any,
) -> dict[Any, Sweep]:
    """Run `sweep(world, seeds, episodes, **keywords)` for each of `values` of the setting `name`.

    The sweeps share their seeds and measure, and `progress` counts the runs of all of them.

    Returns:
        A `Sweep` for each distinct value.
    """
    unique_values = list(dict.fromkeys(validate_setting(name, value) for value in values))
    unit, length = _resolve_length(episodes, keywords.get("steps"))
    check_size(len(unique_values) * validate_integer("seeds", seeds, minimum=1), length, unit)
    keywords["changes"] = list(keywords.get("changes", ()))
    if name == "algorithm" and not keywords.get("measure"):
        for value in unique_values:
            get_algorithm(value)  # raises InputError for an unknown name
        keywords["measure"] = default_measure(validate_world(world), unique_values, by_step=unit == "step")
    results: dict[Any, Sweep] = {}

    def report_progress(done: int, total: int) -> None:
        if progress:
            progress(len(results) * total + done, len(unique_values) * total)

    for value in unique_values:
        results[value] = sweep(world, seeds, episodes, progress=report_progress, **keywords | {name: value})
    return results


def check_size(runs: int, length: int, unit: str = "episode") -> None:
    if runs * validate_integer(f"{unit}s", length, minimum=1) > MAX_EPISODES:
        raise InputError(f"{runs:,} runs of {length:,} {unit}s pass the limit of {MAX_EPISODES:,} in all.")


def _resolve_length(episodes: int | None, steps: int | None) -> tuple[str, int]:
    if episodes is not None and steps is not None:
        raise InputError("Give episodes or steps, not both.")
    if steps is not None:
        return "step", steps
    return "episode", DEFAULT_EPISODES if episodes is None else episodes


def _allocate_sweep(
    world: World,
    seeds: int,
    episodes: int | None,
    *,
    steps: int | None = None,
    changes: Changes = (),
    measure: str | None = None,
    checks: int = DEFAULT_CHECKS,
    rule: Callable[..., Any] | None = None,
    **options: Any,
) -> tuple[Sweep, CustomRule | None]:
    overrides = {name: options.pop(name, None) for name in WORLD_SETTINGS}
    world = override_world(world, overrides)[0]
    settings, (unit, length) = resolve_settings(world, options), _resolve_length(episodes, steps)
    validate_compatibility(world, settings)
    check_size(validate_integer("seeds", seeds, minimum=1), length, unit)
    validate_setting("seed", settings.seed + seeds - 1)
    checks = min(validate_integer("checks", checks, MAX_CHECKS, minimum=1), length)
    log = _validate_changes(world, settings, changes, steps, overrides)
    algorithm = get_algorithm(settings.algorithm)
    if unit == "episode" and not algorithm.has_agent:
        raise InputError(f"{algorithm.label} has no episodes to compare. Ask for a number of steps.")
    if unit == "episode" and not can_terminate(world):
        raise InputError(
            "No end can be reached in this world, so it has no episodes to compare. "
            "Ask for a number of steps, add a goal, or set the world's max_steps."
        )
    measure = validate_measure(measure or default_measure(world, [settings.algorithm], by_step=bool(steps)))

    def rerun_seeds(count: int) -> Sweep:
        return sweep(world, count, episodes, steps=steps, changes=log, measure="error", rule=rule, **options)

    result = Sweep(
        world,
        settings,
        log,
        seeds,
        unit,
        measure,
        all_returns=np.zeros((seeds, length)),
        all_lengths=np.zeros((seeds, length), np.int64),
        episode_counts=np.zeros(seeds, np.int64),
        cumulative_by_step=np.zeros((seeds, length * (unit == "step"))),
        recorded_errors=np.zeros((seeds, length * (measure == "error"))),
        diverged=np.zeros(seeds, bool),
        checks=np.arange(1, checks + 1) * length // checks,
        greedy_returns=np.zeros((seeds, checks)),
        greedy_lengths=np.zeros((seeds, checks), np.int64),
        greedy_ended=np.zeros((seeds, checks), bool),
        rerun=rerun_seeds,
    )
    return result, None if rule is None else make_custom_rule(rule, settings.algorithm)


def _validate_changes(
    world: World, settings: Settings, changes: Changes, steps: int | None, overrides: dict[str, Any]
) -> tuple[tuple[int, str, Any], ...]:
    """Return `changes` validated and sorted by step. `overrides` apply to each new world."""
    log: list[tuple[int, str, Any]] = []
    for change in changes:
        if not (is_list(change) and len(change) == 3 and isinstance(change[1], str)):
            raise InputError(f"A change is (step, name, value); got {format_value(change)}.")
        step, name, value = validate_integer("The step of a change", change[0]), change[1], change[2]
        if steps is not None and step >= steps:
            raise InputError(f"The change at step {step:,} would never be made in a run of {steps:,} steps.")
        if name == "seed":
            raise InputError("A change of seed would make every run the same. Give seed= for the first one.")
        log.append((step, name, validate_world(value) if name == "world" else validate_setting(name, value)))
    log.sort(key=lambda change: change[0])
    for index, (step, name, value) in enumerate(log):
        if name == "world" or name in WORLD_SETTINGS:
            world, _ = (
                override_world(value, overrides) if name == "world" else override_world(world, {name: value})
            )
            log[index] = step, "world", world
        else:
            settings = settings._replace(**{name: value})
        validate_compatibility(world, settings)
    return tuple(log)


def _run_in_threads(first_worker: Worker, first_row: int, threads: int, report: ProgressCallback) -> None:
    from concurrent.futures import ThreadPoolExecutor

    result, is_running = first_worker.result, True
    row_count, mean_steps = result.seeds - first_row, first_worker.steps // first_row
    block_limit = first_worker.get_block_limit(mean_steps)
    block_count = threads * (math.ceil(row_count / (block_limit * threads)) if block_limit > 1 else 16)
    bounds = np.linspace(first_row, result.seeds, min(block_count, row_count) + 1).round().astype(int)
    blocks = [range(*pair) for pair in pairwise(bounds.tolist())]

    def fill_rows(rows: range) -> int:
        worker = Worker(result, None, wait=True)
        worker.exact_cache = first_worker.exact_cache
        for row in worker.fill_block(rows, mean_steps) if is_running and block_limit > 1 else rows:
            for _ in worker.fill_row(row):
                if not is_running:
                    return row
        return rows[-1] + 1

    with ThreadPoolExecutor(threads) as pool:
        try:
            for done in pool.map(fill_rows, blocks):  # in order, so the lowest failing seed raises
                report(done, result.seeds)
        finally:
            is_running = False  # after an error or Ctrl-C, the other threads stop within a batch
