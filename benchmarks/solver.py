"""Time the exact solver beside plain value iteration: python benchmarks/solver.py"""

import time
from dataclasses import replace

import numpy as np

import qcore
from qcore.env.dynamics import get_dynamics
from qcore.exact.solution import solving

TIMEOUT_SECONDS = 1.0  # seconds, after which value iteration is stopped


def make_large_world(kind: str) -> qcore.World:
    grid = np.full((1, 10_000) if kind == "corridor" else (100, 100), ".")
    if kind == "walled":
        grid[np.random.default_rng(0).random(grid.shape) < 0.25] = "#"
    elif kind == "snake":
        grid[1:-1:2], grid[1::4, -1], grid[3::4, 0] = "#", ".", "."
    grid[0, 0], grid[-1, -1] = "S", "G"
    return qcore.World(grid.tolist(), slip=0.2, step_reward=(-0.01,))


def time_solver(world: qcore.World, gamma: float) -> tuple[float, float]:
    """Seconds in all, and in the longest slice, for a world that no cache has seen."""
    world = replace(world, name=str(time.perf_counter()))
    timestamps = [time.perf_counter()]
    timestamps += [time.perf_counter() for _ in solving(world, gamma)]
    timestamps.append(time.perf_counter())
    return timestamps[-1] - timestamps[0], np.diff(timestamps).max()


def time_value_iteration(world: qcore.World, gamma: float) -> float | None:
    """Seconds until no value moves by 1e-9 in a pass, or None if that does not happen in time."""
    dynamics, start_time = get_dynamics(world), time.perf_counter()
    values, reward, weights = (
        np.zeros(len(dynamics.action_counts)),
        dynamics.reward @ dynamics.probability,
        gamma * ~dynamics.terminated,
    )
    while time.perf_counter() - start_time < TIMEOUT_SECONDS:
        q = reward + (weights * values[dynamics.next_state]) @ dynamics.probability
        values, previous = np.where(dynamics.action_counts > 0, q.max(axis=1), 0.0), values
        if abs(values - previous).max() < 1e-9:
            return time.perf_counter() - start_time
    return None


def main() -> None:
    built_in = [qcore.load_world(name) for name in qcore.BUILT_IN]
    cases = {"slowest built-in": built_in} | {
        kind: [make_large_world(kind)] for kind in ("open", "walled", "snake", "corridor")
    }
    print(f"{'World':18}{'γ':>6}{'solve, ms':>12}{'longest slice':>15}{'value iteration':>17}")
    for name, worlds in cases.items():
        for gamma in 0.5, 0.9, 0.999, 1.0:
            medians = [np.median([time_solver(world, gamma) for _ in range(3)], axis=0) for world in worlds]
            slowest = int(np.argmax([seconds for seconds, _ in medians]))
            seconds, longest = medians[slowest]
            baseline_seconds = time_value_iteration(worlds[slowest], gamma)
            baseline = (
                f"> {TIMEOUT_SECONDS * 1e3:,.0f}"
                if baseline_seconds is None
                else f"{baseline_seconds * 1e3:,.1f}"
            )
            print(f"{name:18}{gamma:6g}{seconds * 1e3:12,.1f}{longest * 1e3:15.1f}{baseline:>17}")


if __name__ == "__main__":
    main()
