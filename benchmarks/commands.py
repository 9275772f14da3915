"""Time the command line, beside a Python that only imports numpy: python benchmarks/commands.py

Each command starts with an empty cache of kernels, so its first time is kept apart from the later ones.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

GRIDQ = str(Path(sys.executable).with_name("gridq"))
TRAIN, COMPARE = "train cliff", "compare cliff --algorithm q-learning --algorithm sarsa --seeds 1000"
COMMANDS = [
    "--help",
    TRAIN,
    "train cliff --episodes 5000",
    "train four-rooms --algorithm dyna-q",
    "solve frozen-lake-8x8",
    COMPARE,
]


def time_command(command):
    """(the first time, the median of three more)."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(4):
            start_time = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, env=os.environ | {"GRIDQ_CACHE": cache})
            times.append(time.perf_counter() - start_time)
    return times[0], median(times[1:])


print(" First  Later (s)")
print(
    "{:6.2f} {:6.2f}  python -c 'import numpy'".format(*time_command([sys.executable, "-c", "import numpy"]))
)
warm_seconds = {}
for command in COMMANDS:
    cold_seconds, warm_seconds[command] = time_command([GRIDQ, *command.split()])
    print(f"{cold_seconds:6.2f} {warm_seconds[command]:6.2f}  gridq {command}", flush=True)
extra_seconds = warm_seconds[COMPARE] - warm_seconds[TRAIN]
print(f"compare takes {extra_seconds:.2f} s more than `gridq {TRAIN}` (goal 0.4 at most)")
