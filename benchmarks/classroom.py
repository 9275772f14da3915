"""A lecture hall on loopback, beside Panel's usual style: python benchmarks/classroom.py [PART ...]

Every part has a fixed number of visitors and a time limit. bench_capacity and bench_memory take minutes,
so they run only when named.
"""

import asyncio
import random
import sys
import time
from contextlib import asynccontextmanager

import numpy as np
import psutil
from harness import (
    BENCHMARK_DIRECTORY,
    CHROMIUM,
    COUNT_FRAMES_JS,
    Client,
    make_open_world,
    start_baseline_server,
    start_server,
)
from playwright.async_api import async_playwright

SECONDS, SPEED = 4, 100
PLAYING = {"play": 1, "speed": SPEED}


def start_classroom(*options, without=""):
    """`without` names a method of ServedComponent, to be replaced by Panel's own way."""
    classroom = "--classroom", "--address", "127.0.0.1", "--max-visitors", "2000"
    command = ("python", str(BENCHMARK_DIRECTORY / "public_api.py"), without) if without else ("gridq",)
    return start_server(*command, "serve", "--no-browser", *classroom, *options)


def measure_usage(server):
    """Return (megabytes, CPU seconds), summed over the server's processes."""
    parent = psutil.Process(server.process.pid)
    processes = [parent, *parent.children()]
    return sum(p.memory_info().rss for p in processes) / 1e6, sum(sum(p.cpu_times()[:2]) for p in processes)


@asynccontextmanager
async def connect_clients(url, count, **link):
    """Connect all clients concurrently."""
    clients = await asyncio.gather(*(Client().open_session(url, **link) for _ in range(count)))
    try:
        yield clients
    finally:
        for client in clients:
            client.close_session()


async def send_controls(client):
    for _ in range(SECONDS // 2):
        await asyncio.sleep(random.uniform(0.5, 2))
        client.send_control("alpha", f"{random.uniform(0.3, 0.7):.2f}")


async def report_rates(name, server, clients, *, controls=True):
    await asyncio.sleep(1)
    before, cpu, start_time = (
        [(s.update_count, s.steps) for s in clients],
        measure_usage(server)[1],
        time.perf_counter(),
    )
    for client in clients:
        client.latencies.clear()
    await asyncio.gather(asyncio.sleep(SECONDS), *map(send_controls, clients if controls else []))
    seconds = time.perf_counter() - start_time
    updates, steps = (np.subtract([(s.update_count, s.steps) for s in clients], before) / seconds).T
    line = f"{name:38}{np.median(updates):5.1f} updates/s (least {updates.min():.1f})"
    if controls:
        latencies = [
            latency for client in clients for latency in client.latencies + client.get_pending_latencies()
        ]
        line += f", pace {steps.min() / SPEED:.2f}"
        line += f", 95% of controls in {1000 * np.percentile(latencies, 95):.0f} ms"
    load = max(measure_usage(server)[1] - cpu, 0.01) / seconds
    print(f"{line}, CPU {load:.0%}, {updates.sum() / load:.0f} frames per CPU second", flush=True)


async def bench_30_clients():
    with start_baseline_server() as server:
        async with connect_clients(server.url + "plain_panel", 30) as clients:
            await report_rates("30, in Panel's usual style", server, clients, controls=False)
    with start_classroom() as server:
        async with connect_clients(server.url, 30, **PLAYING) as clients:
            await report_rates("30", server, clients)


async def bench_100_clients():
    with start_classroom() as server:
        idle_memory, start_time = measure_usage(server)[0], time.perf_counter()
        async with connect_clients(server.url, 100, **PLAYING) as clients:
            print(f"100 joined in {time.perf_counter() - start_time:.1f} s")
            await report_rates("100", server, clients)
            print(f"    {(measure_usage(server)[0] - idle_memory) / 100:.1f} MB each")
            async with async_playwright() as playwright:
                page = await (await playwright.chromium.launch(executable_path=CHROMIUM)).new_page()
                await page.goto(f"{server.url}?play=1&speed=20&step=20000&epsilon=0&seed=1")
                await page.get_by_role("button", name="Pause").wait_for()
                watch_task = asyncio.create_task(page.locator(".gridq").evaluate(COUNT_FRAMES_JS, SECONDS))
                await report_rates("100 and a Chromium", server, clients)
                print("    it drew {frames:.0f} frames/s, {moves:.0f} with a move".format(**await watch_task))
            for client in clients:
                client.send_control("play")
            await report_rates("100, paused", server, clients, controls=False)


async def run_max_speed(client):
    client.send_control("speed", "12")


async def run_sweep(client):
    client.send_control("tab", "compare")
    client.send_control("both_cliff")
    client.send_control("both_play")
    client.send_control("many_seeds", "1000")
    client.send_control("many_run")


async def run_solver(client):
    for _ in range(SECONDS + 1):
        client.send_control("gamma", f"{random.uniform(0.9, 0.99):.4f}")
        await asyncio.sleep(1)


async def bench_heavy_load():
    for workload, link in (
        (run_max_speed, {}),
        (run_sweep, {}),
        (run_solver, {"world": make_open_world(100, 100)}),
    ):
        with start_classroom() as server:
            async with (
                connect_clients(server.url, 90, **PLAYING) as clients,
                connect_clients(server.url, 10, **PLAYING, **link) as heavy_clients,
            ):
                name = f"90, beside 10 {workload.__name__.replace('_', ' ')}"
                await asyncio.gather(report_rates(name, server, clients), *map(workload, heavy_clients))


async def bench_capacity():
    for size, options in (200, ()), (400, ()), (400, ("--num-procs", "2")):
        with start_classroom(*options) as server:
            async with connect_clients(server.url, size, scripts=False, **PLAYING) as clients:
                await report_rates(f"{size} {' '.join(options)}", server, clients)


async def bench_memory():
    with start_classroom() as server:
        print(f"Memory at first: {measure_usage(server)[0]:.0f} MB", flush=True)
        for visits in 1000, 2000:
            peak = 0
            for _ in range(20):
                async with connect_clients(server.url, 50, scripts=False, **PLAYING):
                    await asyncio.sleep(0.5)
                    peak = max(peak, measure_usage(server)[0])
            await asyncio.sleep(10)  # until the last sessions have expired
            print(
                f"    after {visits:,} visits: {measure_usage(server)[0]:.0f} MB (peak {peak:.0f})",
                flush=True,
            )


async def bench_private_api():
    """Measure the speed-up of each private Bokeh or Panel API over its public equivalent."""
    rates = {}
    for without in "", "sending", "receiving":
        with start_classroom(without=without) as server:
            async with connect_clients(server.url, 100, scripts=False, **PLAYING) as clients:
                await asyncio.sleep(1)
                frames, cpu = sum(client.update_count for client in clients), measure_usage(server)[1]
                await asyncio.gather(asyncio.sleep(SECONDS), *map(send_controls, clients))
                frames = sum(client.update_count for client in clients) - frames
                rates[without] = frames / (measure_usage(server)[1] - cpu)
        name = f"{without} by Panel's own way" if without else "as it is"
        print(f"{name:38}{rates[without]:5.0f} frames per CPU second, 1 / {rates[''] / rates[without]:.2f}")


if __name__ == "__main__":
    default_parts = bench_30_clients, bench_100_clients, bench_heavy_load, bench_private_api
    parts = {part.__name__: part for part in (*default_parts, bench_capacity, bench_memory)}
    for part in [parts[name] for name in sys.argv[1:]] or default_parts:
        asyncio.run(asyncio.wait_for(part(), 600))
