"""Servers with an injected probe or fault: `start_server(*build_patched_command(count_pages))`."""

import asyncio
import gc
import sys

from gridq import cli
from gridq.live import scheduler
from gridq.server import capacity
from gridq.ui.page import Page


def build_patched_command(patch):
    """The command that runs `gridq serve` after one of the functions below."""
    return "python", __file__, patch.__name__, "serve", "--no-browser"


def count_pages():
    """After each memory release, print the number of live `Page` objects until it is 0."""
    release_memory = capacity.release_memory

    def report_pages():
        release_memory()
        page_count = sum(isinstance(each, Page) for each in gc.get_objects())
        print(page_count, "pages are left", flush=True)
        if page_count:  # Panel releases a session later than Bokeh does
            asyncio.get_running_loop().call_later(0.5, report_pages)

    capacity.release_memory = report_pages


def shorten_period():
    scheduler.PERIOD_MS = 1


def fail_at_alpha_13():
    run_slice = Page.run_slice

    def run_faulty_slice(page, *times):
        return (
            1 / 0 if page.session.is_playing and page.session.run.alpha == 0.13 else run_slice(page, *times)
        )

    Page.run_slice = run_faulty_slice


def print_scheduler_state():
    """Print "busy" when the scheduler gets its first task, and "idle" when the last is removed."""
    tick, states = scheduler.Scheduler.run_tick, ["idle"]

    async def trace_tick(self):
        if (state := "busy" if self._overruns else "idle") != states[-1]:
            states.append(state)
            print(state, flush=True)
        await tick(self)

    scheduler.Scheduler.run_tick = trace_tick


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    sys.exit(cli.main(sys.argv[2:]))
