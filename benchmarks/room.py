"""A room on loopback, in one process: python benchmarks/room.py [SCALE]

SCALE shrinks the numbers of phones and the seconds, as 0.02 does for a trial. The phones are simulated in
this one process, so the figures include its delays too.
"""

import asyncio
import re
import secrets
import sys
import tempfile
import time
from contextlib import asynccontextmanager

import numpy as np
import psutil
from harness import Client, start_server, wait_until

SCALE = float(sys.argv[1]) if sys.argv[1:] else 1.0
SECONDS = max(2, 3 * SCALE)
STEPS = 5  # taken one at a time, to see how soon each arrives
FLOOD_MESSAGES = 20_000  # messages from one student


def scale_count(number):
    return max(2, round(number * SCALE))


async def poll_until(condition):
    while not condition():
        await asyncio.sleep(0.005)


@asynccontextmanager
async def start_room(size):
    """The server, the teacher and this many followers."""
    command = "gridq", "serve", "--no-browser", "--classroom", "--address", "127.0.0.1"
    with (
        tempfile.TemporaryDirectory() as state,
        start_server(*command, env={"XDG_STATE_HOME": state}) as server,
    ):
        key = wait_until(lambda: re.search(r"teacher=(\w+)", server.log()))[1]
        teacher = await Client().open_session(server.url, hello={"teacher": key}, speed=100, seed=1)
        clients = []
        while len(clients) < size:  # fifty at a time
            clients += await asyncio.gather(
                *(connect_client(server) for _ in range(min(50, size - len(clients))))
            )
        try:
            yield server, teacher, clients
        finally:
            for client in teacher, *clients:
                client.close_session()


def connect_client(server):
    return Client().open_session(server.url, scripts=False, hello={"voter": secrets.token_hex(6)})


async def report_rates(name, server, **groups):
    process = psutil.Process(server.process.pid)
    await asyncio.sleep(1)
    before = {client: client.update_count for clients in groups.values() for client in clients}
    cpu, start_time = sum(process.cpu_times()[:2]), time.perf_counter()
    await asyncio.sleep(SECONDS)
    seconds = time.perf_counter() - start_time
    print(f"{name}: the server's CPU {(sum(process.cpu_times()[:2]) - cpu) / seconds:.0%}")
    for group, clients in groups.items():
        rates = [(client.update_count - before[client]) / seconds for client in clients]
        print(
            f"    {len(clients)} {group}: {np.median(rates):.1f} updates/s (least {min(rates):.1f})",
            flush=True,
        )


async def report_steps(teacher, clients):
    latencies = []
    for client in clients:
        client.listeners.append(
            lambda frame: "working" in frame and latencies.append(time.perf_counter() - start_time)
        )
    for step in range(1, STEPS + 1):
        start_time = time.perf_counter()
        teacher.send_control("step")
        await poll_until(lambda: len(latencies) >= step * len(clients))  # noqa: B023
        await asyncio.sleep(0.2)
    for client in clients:
        client.listeners.clear()
    print(f"A step reaches 95% of {len(clients)} followers in {1000 * np.percentile(latencies, 95):.0f} ms")


async def report_answers(teacher, clients):
    teacher.send_control("room_ask", "aloud")
    await poll_until(lambda: all(client.screen.get("room_ballot") for client in clients))
    ballot = re.search(r"room_vote:\w+", clients[0].screen["room_ballot"])[0]
    await asyncio.sleep(2)
    start_time = time.perf_counter()
    for index, client in enumerate(clients):
        client.send_control(ballot, index % 4)
    await poll_until(lambda: f"<b>{len(clients)}</b>" in teacher.screen["room_answered"])
    print(f"{len(clients)} answers at once are counted in {1000 * (time.perf_counter() - start_time):.0f} ms")
    teacher.send_control("room_close")


async def bench_followers():
    async with start_room(scale_count(500)) as (server, teacher, clients):
        await report_steps(teacher, clients)
        await report_answers(teacher, clients)
        teacher.send_control("play")
        await report_rates("Playing", server, followers=clients)
        slow, flooding = await connect_client(server), await connect_client(server)
        slow.stop_reading()
        for _ in range(scale_count(FLOOD_MESSAGES)):
            flooding.send_control("room_explore")
        await report_rates("Beside a stalled phone and a flood", server, followers=clients)
        clients += slow, flooding


async def bench_explorers():
    async with start_room(scale_count(100) + scale_count(200)) as (server, teacher, clients):
        explorers, followers = clients[: scale_count(100)], clients[scale_count(100) :]
        for client in explorers:
            client.send_control("room_explore")
        await poll_until(lambda: all("Follow the teacher" in client.screen["room"] for client in explorers))
        for participant in teacher, *explorers:
            participant.send_control("play")
        await report_rates("All playing", server, explorers=explorers, followers=followers)


if __name__ == "__main__":
    for part in bench_followers, bench_explorers:
        asyncio.run(asyncio.wait_for(part(), 300))
