"""Time each feature through each interface: python benchmarks/features.py [INTERFACE ...]

The worlds are random mazes of the usual size and of the largest size there is. The interfaces are python,
controls (the page's Python, from an event to its last frame), command, page, export, and fresh (the page on a
server that has just started).
"""

import math
import subprocess
import sys
import tempfile
import time
from base64 import b64encode
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from urllib.parse import urlencode

import numpy as np
from harness import CHROMIUM, LATENCY_JS, Tab, serve_directory, start_server, wait_until
from playwright.sync_api import sync_playwright

import gridq
import qcore
from gridq.export.folder import write_folder
from gridq.session.session import Session
from gridq.ui.page import Page
from qcore import editing, sheets
from qcore.job import finish

SHAPES = (7, 10), (100, 100)
WORLDS = [replace(editing.random_maze(*shape, seed=2027), slip=0.1, max_steps=2000) for shape in SHAPES]
STEPS, SEEDS, EPISODES = 1_000_000, 10, 50
REWIND_STEPS = [n * 381_967 % STEPS for n in range(1, 10)]
GAMMAS = 0.91, 0.97, 0.93
SLIPS = 0.11, 0.23, 0.17
RULE = "Q + alpha * (r + gamma * max(Q_next) - Q) / 2"
TRANSITION_COUNT = 100


def build_link(world):
    return "?" + urlencode({"world": qcore.write_world(world), "seed": 1, "step": STEPS})


def list_floor_cells(world):
    return [tuple(position) for position in np.argwhere(np.array(world.map) == ".").tolist()]


def add_pickup(world):
    """Return the top half of `world` with one pick-up, and so with as many states as `world`."""
    grid = np.array(world.map[: world.shape[0] // 2])
    grid[np.isin(grid, ("S", "G"))] = "."
    for label, position in zip("SKG", np.argwhere(grid == ".")[[0, 1, -1]], strict=True):
        grid[*position] = label
    rows = "\n".join(map("".join, grid))
    return qcore.parse_world(
        f'slip = 0.1\nmap = """\n{rows}\n"""\n[cells]\nK = {{ once = true, reward = 1 }}'
    )


def build_drawings(world):
    return ["/".join([arrow * world.shape[1]] * world.shape[0]) for arrow in ">v<"]


def time_calls(action, values=(None,)):
    """The median milliseconds over the values."""
    times = []
    for value in values:
        start_time = time.perf_counter()
        action(value)
        times.append(1000 * (time.perf_counter() - start_time))
    return median(times)


def bench_python(world):
    yield "A million steps", time_calls(lambda _: gridq.load_scene(build_link(world)))
    run = gridq.load_scene(build_link(world))
    yield "Q as CSV", time_calls(lambda _: sheets.q_csv(run))
    yield "Updates as CSV", time_calls(lambda _: finish(sheets.updates_csv(run)))
    yield (
        "  stepping, no text",
        10 * time_calls(lambda _: list(run.fork_run(0).stepping(sheets.MAX_UPDATES // 10))),
    )
    yield "Rewind", time_calls(run.rewind, REWIND_STEPS)
    yield "Step", time_calls(lambda _: run.step(), range(9))
    yield "Slider", time_calls(lambda alpha: setattr(run, "alpha", alpha), GAMMAS)
    yield "Solve", time_calls(lambda gamma: qcore.solve(world, gamma), GAMMAS)
    walls = (editing.paint(run.world, [(row, 4)], "wall") for row in range(5))
    yield "Paint", time_calls(lambda _: setattr(run, "world", next(walls)), range(5))
    yield (
        "Sweep",
        time_calls(
            lambda _: [qcore.sweep(world, SEEDS, EPISODES, algorithm=a) for a in ("q-learning", "sarsa")]
        ),
    )
    typed = qcore.Run(world, algorithm="expression", update_expression=RULE)
    yield "Typed rule, 1M steps", time_calls(typed.advance, [STEPS])
    yield "Pick-ups, 1M steps", time_calls(qcore.Run(add_pickup(world)).advance, [STEPS])
    run, cell = qcore.Run(world), list_floor_cells(world)[0]
    yield (
        "Stated transition",
        time_calls(lambda reward: run.observe_transition(cell, "up", reward, cell), range(9)),
    )
    yield "Slip", time_calls(lambda slip: setattr(run, "slip", slip), SLIPS)
    yield "Table upload", time_calls(lambda text: setattr(run, "q", text), [sheets.q_csv(run).encode()])
    predictor = qcore.Run(world, algorithm="td")
    yield "Drawn policy", time_calls(lambda text: setattr(predictor, "policy", text), build_drawings(world))


def bench_controls(world):
    def time_control(name, values):
        def send_event(value):
            page.handle_event(name, value)
            page.run_slice(0.0, math.inf)
            while page.is_busy:
                page.run_slice(0.0, math.inf)
            page.render_frame()

        assert page.get_handler(name), name
        return time_calls(send_event, values)

    page = Page(Session(world, seed=1))
    time_control("step", [None])
    yield "Step", time_control("step", [None] * 9)
    yield "Slip", time_control("slip", SLIPS)
    table = sheets.q_csv(page.session.run).encode()
    yield "Table upload", time_control("open_table", [b64encode(table).decode()])
    assert page.session.run.learner.has_prior_values, page.session.notice
    cell = "({}, {})".format(*np.add(list_floor_cells(world)[0], 1))
    time_control("transitions_text", [f"{cell} up -1 {cell}\n" * TRANSITION_COUNT])
    yield "Stated transitions", time_control("transitions_load", ["restart"])
    assert len(page.session.run.queued_transitions) == TRANSITION_COUNT
    yield "Typed rule", time_control("update_expression:text", [f"{RULE} * {scale}" for scale in GAMMAS])
    assert page.session.run.algorithm == "expression"
    page = Page(Session(world, seed=1, algorithm="td"))
    yield "Drawn policy", time_control("policy_text", build_drawings(world))
    assert page.session.run.has_drawn_policy
    page = Page(Session(add_pickup(world), seed=1))
    yield "Pick-ups: solve", time_control("gamma", GAMMAS)
    yield "Pick-ups: layer", time_control("layer", "101")


def bench_commands(world, directory):
    (directory / "world.toml").write_text(qcore.write_world(world), "utf-8")
    for feature, arguments in {
        "A million steps": f"train world.toml --steps {STEPS}",
        "Solve": "solve world.toml",
        "Sweep": f"compare world.toml --seeds {SEEDS} --episodes {EPISODES}",
        "Export one file": "export run.html world.toml",
    }.items():
        command = [Path(sys.executable).with_name("gridq"), *arguments.split()]
        yield (
            feature,
            time_calls(
                lambda argv: subprocess.run(argv, cwd=directory, check=True, capture_output=True), [command]
            ),
        )


def bench_browser(world, browser, url):
    tab = Tab(browser.new_page())
    tab.page.set_default_timeout(120_000)
    root = tab.page.locator(".gridq")

    def time_control(name, values, selector, expected=""):
        time.sleep(0.3)
        return median(
            root.evaluate(LATENCY_JS, [name, value, selector, expected.format(value)]) for value in values
        )

    def download_file(label):
        with tab.page.expect_download():
            tab.click_button(label)

    start_time = time.perf_counter()
    tab.open_url(url + build_link(world))
    wait_until(lambda: tab.steps == STEPS, 120)
    yield "A million steps", 1000 * (time.perf_counter() - start_time)
    wait_until(lambda: "checking" not in tab.status.text_content(), 120)
    yield "Share", time_control("share", [None], ".sharing")
    yield "Q as CSV", time_calls(download_file, ["Q-table"])
    yield "Updates as CSV", time_calls(download_file, ["Updates"])
    tab.click_button("Close")
    tab.click_button("More")
    yield "Rewind", time_control("rewind", REWIND_STEPS, ".status", "Step {} ")
    yield "Step", time_control("step", [None] * 9, ".status")
    yield "Slider", time_control("alpha", GAMMAS, "[name='alpha:typed']")
    tab.choose_option("show", "exact")
    yield "Solve", time_control("gamma", GAMMAS, ".legend, [name='gamma:typed']", "exact value.*{}")
    yield "Slip", time_control("slip", SLIPS, ".legend, [name='slip:typed']", "exact value.*{}")
    tab.choose_option("show", "best")
    tab.click_button("Edit world")
    tab.get_button("Wall").wait_for()
    time_control("key", [{"key": "ArrowRight"}], ".cursor-label")
    yield "Paint", time_control("key", [{"key": "ArrowRight", "shiftKey": True}] * 2, ".cursor-label")
    tab.click_button("Undo")
    tab.click_button("Compare")
    tab.enter_text("many_seeds", str(SEEDS))
    tab.enter_text("many_episodes", str(EPISODES))
    yield "Sweep", time_control("many_run", [None], ".done", "Means of")
    tab.click_button("Lessons")
    tab.page.locator(".lesson [name=lesson]").first.wait_for()
    yield "Open a lesson", time_control("lesson", [None], ".lesson")
    tab.page.close()


def bench_cold_server(world, browser):
    """The same link twice, with the kernels in the cache, as they are after any earlier use."""

    def open_link(url):
        tab = Tab(browser.new_page())
        tab.open_url(url + build_link(world))
        wait_until(lambda: tab.steps == STEPS, 120)
        tab.page.close()

    qcore.Run(world).compile()
    with start_server() as server:
        yield "First link", time_calls(open_link, [server.url])
        yield "Later links", time_calls(open_link, [server.url])


def report_ratios(label, timings, baselines, goal):
    ratios = " / ".join(
        f"{timing / baseline:.2f}" for timing, baseline in zip(timings, baselines, strict=True)
    )
    print(f"{label}: {ratios} times (goal {goal} at most)")


@contextmanager
def open_benchmark(interface, directory):
    if interface == "python":
        yield bench_python
    elif interface == "controls":
        yield bench_controls
    elif interface == "command":
        yield lambda world: bench_commands(world, directory)
    elif interface == "fresh":
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            yield lambda world: bench_cold_server(world, browser)
    else:
        if interface == "export":
            write_folder(directory, WORLDS[0], {})
        with (
            sync_playwright() as playwright,
            serve_directory(directory) if interface == "export" else start_server() as host,
        ):
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            yield lambda world: bench_browser(world, browser, getattr(host, "url", host))


if __name__ == "__main__":
    print("Milliseconds, at", " / ".join(f"{rows}×{columns}" for rows, columns in SHAPES))
    measured = {}
    for interface in sys.argv[1:] or ("python", "controls", "command", "page", "export", "fresh"):
        with (
            tempfile.TemporaryDirectory() as directory,
            open_benchmark(interface, Path(directory)) as measure,
        ):
            results = measured[interface] = [dict(measure(world)) for world in WORLDS]
        for feature in results[0]:
            figures = " / ".join(f"{found[feature]:,.{int(found[feature] < 10)}f}" for found in results)
            print(f"{interface:9}{feature:22}{figures}", flush=True)
    if {"page", "export"} <= measured.keys():
        for feature in "A million steps", "Rewind", "Sweep":
            both = ([found[feature] for found in measured[name]] for name in ("export", "page"))
            report_ratios(f"{feature}, export against page", *both, 3)
    if "fresh" in measured:
        both = ([found[name] for found in measured["fresh"]] for name in ("First link", "Later links"))
        report_ratios("A fresh server against a warm one", *both, 1.5)
