"""How fast the learners run, beside the same job in C and the usual Gymnasium loop.

    python benchmarks/learning.py                   every speed figure; needs a C compiler and gymnasium
    python benchmarks/learning.py --dqn-seeds 50    instead: how often DQN finds the maze's best path

The repeats are interleaved, so that a noisy machine slows a figure and its baseline alike.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import gymnasium
import numpy as np

import qcore
import qcore.gym
from qcore import sheets
from qcore.job import finish

BENCHMARK_DIRECTORY = Path(__file__).parent
SMALL_WORLD = qcore.load_world(BENCHMARK_DIRECTORY / "open-10x10.toml")
LARGE_WORLD = replace(SMALL_WORLD, map=[["S"] + ["."] * 99, *[["."] * 100] * 98, ["."] * 99 + ["G"]])
PICKUP_WORLD = replace(
    SMALL_WORLD,
    map=["S........A", *["." * 10] * 4, ".....C....", *["." * 10] * 3, "B........G"],
    cells=dict.fromkeys("ABC", qcore.Cell(once=True)),
)
PLAIN_WORLD = replace(SMALL_WORLD, map=["S" + "." * 39, *["." * 40] * 18, "." * 39 + "G"])  # also 800 states
CLIFF_SETTINGS = {"alpha": 0.5, "epsilon": 0.1, "gamma": 1.0}
UCB_SETTINGS = {
    "algorithm": "expression",
    "score_expression": "Q + sqrt(log(1 + state_visits) / (1 + visits))",
}
SECONDS = 0.3  # of each timing

# name: (world, settings, its baseline, the least that it should reach of that)
LEARNERS = {
    "Q-learning": (SMALL_WORLD, {}, "limit.c", 0.8),
    "Q-learning, 800 cells": (PLAIN_WORLD, {}, "Q-learning", None),
    "Q-learning, three pick-ups": (PICKUP_WORLD, {}, "Q-learning, 800 cells", 0.9),
    "Q-learning as an expression": (SMALL_WORLD, {"algorithm": "expression"}, "Q-learning", 0.7),
    "Expression with a UCB score": (SMALL_WORLD, UCB_SETTINGS, "Q-learning", None),
    "SARSA": (SMALL_WORLD, {"algorithm": "sarsa"}, "Q-learning", 1 / 2),
    "Expected SARSA": (SMALL_WORLD, {"algorithm": "expected-sarsa"}, "Q-learning", 1 / 2),
    "Double Q": (SMALL_WORLD, {"algorithm": "double-q"}, "Q-learning", 1 / 2),
    "Monte Carlo": (SMALL_WORLD, {"algorithm": "monte-carlo"}, "Q-learning", None),
    "Q(λ), λ 0.9": (SMALL_WORLD, {"algorithm": "q-lambda"}, "limit.c", 1 / 6),
    "Q(λ), 100×100": (LARGE_WORLD, {"algorithm": "q-lambda"}, "Q(λ), λ 0.9", 1 / 2),
    "Dyna-Q, 50 planning steps": (
        SMALL_WORLD,
        {"algorithm": "dyna-q", "planning_steps": 50},
        "limit.c",
        1 / 50,
    ),
    "Dyna-Q+, 50 planning steps": (
        SMALL_WORLD,
        {"algorithm": "dyna-q-plus", "planning_steps": 50},
        "limit.c",
        None,
    ),
    "TD(0)": (SMALL_WORLD, {"algorithm": "td"}, "Q-learning", 1 / 4),
    "Actor-critic": (SMALL_WORLD, {"algorithm": "actor-critic"}, "Q-learning", 1 / 4),
    "TD(λ), λ 0.9": (SMALL_WORLD, {"algorithm": "td-lambda"}, "Q(λ), λ 0.9", 1 / 4),
    "SARSA(λ), λ 0.9": (SMALL_WORLD, {"algorithm": "sarsa-lambda"}, "Q(λ), λ 0.9", 1 / 4),
    "10-step TD": (SMALL_WORLD, {"algorithm": "td", "n_steps": 10}, "Q(λ), λ 0.9", 1 / 4),
    "10-step SARSA": (SMALL_WORLD, {"algorithm": "n-step-sarsa", "n_steps": 10}, "Q(λ), λ 0.9", 1 / 4),
    "Monte Carlo prediction": (SMALL_WORLD, {"algorithm": "mc-prediction"}, "Q-learning", None),
    "REINFORCE": (SMALL_WORLD, {"algorithm": "reinforce"}, "Q-learning", None),
    "Linear Q-learning": (SMALL_WORLD, {"algorithm": "linear-q"}, "Q-learning", None),
    "DQN": (SMALL_WORLD, {"algorithm": "dqn"}, "limit.c", 1 / 1400),
    "Q-learning, cliff": (qcore.load_world("cliff"), CLIFF_SETTINGS, "Q-learning", None),
}


def measure_learner(world, settings):
    """Steps per CPU second, as limit.c counts them, from a blank table and recording episodes as usual."""
    run = qcore.Run(world, **{"alpha": 0.1, "epsilon": 0.2} | settings)
    run.compile()
    start_time = time.process_time()
    run.advance(seconds=SECONDS)
    return run.steps / (time.process_time() - start_time)


def measure_planning(algorithm):
    """Planned updates per CPU second. Slips keep the queue in use, and a sample of steps says how much."""
    run = qcore.Run(
        replace(SMALL_WORLD, slip=0.2), algorithm=algorithm, planning_steps=50, alpha=0.1, threshold=0
    )
    run.compile()
    start_time = time.process_time()
    run.advance(seconds=SECONDS)
    steps_per_second = run.steps / (time.process_time() - start_time)
    return steps_per_second * np.mean([len(run.planned) for _ in run.stepping(200)])


def measure_value_iteration():
    """Sweeps per CPU second at 100×100 with slips, each read as a frame would read it."""
    run = qcore.Run(replace(LARGE_WORLD, slip=0.2), algorithm="value-iteration")
    start_time = time.process_time()
    for _ in run.stepping(30):
        _ = run.values, run.arrows, run.planning
    return run.steps / (time.process_time() - start_time)


def measure_csv():
    """Lines of the updates' CSV per CPU second."""
    run = qcore.Run(SMALL_WORLD)
    run.advance(steps=10_000)
    start_time = time.process_time()
    finish(sheets.updates_csv(run))
    return run.steps / (time.process_time() - start_time)


def measure_gymnasium(env, alpha, epsilon, gamma):
    """Q-learning as tutorials write it."""
    q, rng = np.zeros((env.observation_space.n, env.action_space.n)), np.random.default_rng(0)
    state, _ = env.reset(seed=0)
    start_time, steps = time.process_time(), 30_000
    for _ in range(steps):
        action = env.action_space.sample() if rng.random() < epsilon else int(np.argmax(q[state]))
        next_state, reward, terminated, truncated, _ = env.step(action)
        target = reward + gamma * (not terminated) * np.max(q[next_state])
        q[state, action] += alpha * (target - q[state, action])
        state = env.reset()[0] if terminated or truncated else next_state
    return steps / (time.process_time() - start_time)


def time_sweep(threads):
    """(steps, seconds on the clock) for the cliff: 2 algorithms × 1,000 seeds × 500 episodes."""
    world, start_time = qcore.load_world("cliff"), time.perf_counter()
    sweeps = [
        qcore.sweep(world, 1000, 500, algorithm=a, threads=threads, **CLIFF_SETTINGS)
        for a in ("q-learning", "sarsa")
    ]
    return sum(int(sweep.lengths.sum()) for sweep in sweeps), time.perf_counter() - start_time


def report_speeds(repeats):
    small_env, cliff_env = (
        gymnasium.make("gridq/World-v0", world=SMALL_WORLD),
        gymnasium.make("CliffWalking-v1"),
    )
    baselines = {name: (baseline, goal) for name, (_, _, baseline, goal) in LEARNERS.items()}
    sweeps = {"Cliff sweep, 1 thread": 1, "Cliff sweep, all cores": None}
    baselines["Cliff sweep, 1 thread"] = "Gymnasium loop, cliff", None
    baselines["Cliff sweep, all cores"] = "Q-learning, cliff", 1.7
    baselines["Gymnasium loop"] = "limit.c", None
    baselines["Prioritized sweeping, planned updates"] = "Dyna-Q, planned updates", 1 / 4
    baselines["Value iteration, 100×100, sweeps"] = "60 frames a second", 1
    time_sweep(1)  # which compiles
    rounds, sweep_seconds = [], []
    with tempfile.TemporaryDirectory() as directory:
        executable = Path(directory) / "limit"
        subprocess.run(
            ["cc", "-O3", "-march=native", BENCHMARK_DIRECTORY / "limit.c", "-o", executable], check=True
        )
        for repeat in range(repeats):
            print(f"Round {repeat + 1} of {repeats}", file=sys.stderr)
            rates = {"limit.c": float(subprocess.check_output([executable]))}
            rates |= {
                name: measure_learner(world, settings) for name, (world, settings, *_) in LEARNERS.items()
            }
            rates["Dyna-Q, planned updates"] = measure_planning("dyna-q")
            rates["Prioritized sweeping, planned updates"] = measure_planning("prioritized-sweeping")
            rates["60 frames a second"], rates["Value iteration, 100×100, sweeps"] = (
                60,
                measure_value_iteration(),
            )
            rates["Updates as CSV"] = measure_csv()
            rates["Gymnasium loop"] = measure_gymnasium(small_env, 0.1, 0.2, SMALL_WORLD.gamma)
            rates["Gymnasium loop, cliff"] = measure_gymnasium(cliff_env, **CLIFF_SETTINGS)
            for name, threads in sweeps.items():
                steps, seconds = time_sweep(threads)
                rates[name] = steps / seconds
            rounds.append(rates)
            sweep_seconds.append(seconds)

    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, medians of {repeats} rounds\n")
    print("| Job | Steps/s | Baseline | Ratio (range) | Goal |\n|---|---|---|---|---|")
    for name in rounds[0]:
        cells = [name, f"{median(rates[name] for rates in rounds):,.0f}", "", "", ""]
        if name in baselines:
            baseline, goal = baselines[name]
            ratios = [rates[name] / rates[baseline] for rates in rounds]
            cells[2:4] = baseline, f"{median(ratios):.4g} ({min(ratios):.4g} to {max(ratios):.4g})"
            cells[4] = f"{goal:.3g}: {'met' if median(ratios) >= goal else 'MISSED'}" if goal else ""
        print(f"| {' | '.join(cells)} |")
    print(f"\nThe cliff sweep is {steps:,} steps, and takes {median(sweep_seconds):.2f} s on all cores.")


def report_dqn_successes(seeds):
    success_count = 0
    for seed in range(seeds):
        run = qcore.Run(qcore.load_world("maze"), algorithm="dqn", seed=seed)
        run.advance(steps=30_000)
        policy = np.eye(4)[np.nan_to_num(run.q).argmax(axis=-1)]
        start = divmod(int(run.learner.dynamics.starts[0]), run.world.shape[1])
        success_count += np.isclose(
            qcore.evaluate(run.world, policy)[start], qcore.solve(run.world).values[start]
        )
    print(f"DQN's greedy path on maze is optimal at step 30,000 in {success_count} of {seeds} seeds.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--dqn-seeds", type=int)
    arguments = parser.parse_args()
    if arguments.dqn_seeds:
        report_dqn_successes(arguments.dqn_seeds)
    else:
        report_speeds(arguments.repeats)
