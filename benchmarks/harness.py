"""Shared by the page's benchmarks: test servers, tabs, and scripts that count frames and time controls."""

import os
import shutil
import sys
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
sys.path.append(str(BENCHMARK_DIRECTORY.parent / "tests/support"))

from client import Client  # noqa: E402
from tab import Tab, serve_directory, start_server, wait_until  # noqa: E402

__all__ = [
    "BENCHMARK_DIRECTORY",
    "CHROMIUM",
    "COUNT_FRAMES_JS",
    "LATENCY_JS",
    "Client",
    "Tab",
    "make_open_world",
    "serve_directory",
    "start_baseline_server",
    "start_server",
    "wait_until",
]

CHROMIUM = os.environ.get("GRIDQ_CHROMIUM") or shutil.which("chromium")

# For some seconds, counts the screen's frames, those in which the agent had moved, and new status lines.
COUNT_FRAMES_JS = """(root, seconds) => new Promise((done) => {
    const [agent, status] = [root.querySelector(".agent"), root.querySelector(".status")];
    const [counts, began] = [{ frames: 0, moves: 0, updates: 0 }, performance.now()];
    const observer = new MutationObserver(() => counts.updates++);
    observer.observe(status, { childList: true });
    let last;
    requestAnimationFrame(function look(now) {
        const place = getComputedStyle(agent).transform;
        counts.frames++;
        counts.moves += place !== last;
        last = place;
        if (now - began < 1000 * seconds) return requestAnimationFrame(look);
        observer.disconnect();
        done(Object.fromEntries(Object.entries(counts).map(([name, count]) => [name, count / seconds])));
    });
})"""

# Milliseconds from working a control, or a key on the grid, to the first frame painted after the element
# `shows` has come to hold `expected`, or else has changed.
LATENCY_JS = """(root, [name, value, shows, expected]) => new Promise((done, fail) => {
    setTimeout(() => fail(new Error(`Timeout: the control ${name} did not update ${shows}.`)), 60_000);
    const control = root.querySelector(name === "key" ? ".grid" : `[name="${name}"]`);
    const text = (it) => (it.matches("input") ? it.value : it.textContent);
    const read = () => [...root.querySelectorAll(shows)].map(text).join(" ");
    const [before, began, passing] = [read(), performance.now(), { bubbles: true, composed: true }];
    if (name === "key") control.dispatchEvent(new KeyboardEvent("keydown", { ...value, ...passing }));
    else if (value === null) control.click();
    else {
        control.value = value;
        for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, passing));
    }
    requestAnimationFrame(function look() {
        if (expected ? read().match(new RegExp(expected, "s")) : read() !== before) {
            setTimeout(() => done(performance.now() - began));
        } else requestAnimationFrame(look);
    });
})"""


def start_baseline_server():
    """The baseline: the same job as the docs' example does it. It is served at `plain_panel`."""
    return start_server("panel", "serve", "docs/examples/plain_panel.py")


def make_open_world(rows, columns):
    """A slippery world of that size, as a link's `world`."""
    cells = "S" + "." * (rows * columns - 2) + "G"
    lines = "\n".join(cells[offset : offset + columns] for offset in range(0, len(cells), columns))
    return f'slip = 0.2\ngamma = 0.99\nstep_reward = -0.01\nmap = """\n{lines}\n"""'
