"""Time each kind of figure against `gridq train cliff`, and weigh the largest: python benchmarks/figures.py

A usual figure should take at most twice as long, and one of 100 × 100 should stay under 5 MB.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

GRIDQ = str(Path(sys.executable).with_name("gridq"))
STATIC_FORMATS = ("svg", "png", "pdf", "tex")
TYPICAL_COMMANDS = [
    *(f"export grid.{suffix} cliff" for suffix in STATIC_FORMATS),
    "export all.pdf cliff --show all",
    "export curve.pdf cliff --show curve",
    "export run.gif cliff",
    "worksheet sheet.pdf book",
    "worksheet sheets.pdf book --variants 30",
]
LARGE_COMMANDS = [
    *(
        f"export {show}.{suffix} large.toml --step 2000000 --show {show}"
        for show, suffix in zip(("all", "best", "all", "best"), STATIC_FORMATS, strict=True)
    ),
    "export large.gif large.toml --step 2000000",
]
LARGE_MAP = "\n".join("." * 50 + ("G" if row == 50 else ".") + "." * 49 for row in range(100))


def time_command(command, directory, repeats):
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        subprocess.run([GRIDQ, *command.split()], cwd=directory, check=True, capture_output=True)
        times.append(time.perf_counter() - start_time)
    return median(times)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--repeats", type=int, default=1, help="of each usual figure")
repeats = parser.parse_args().repeats
with TemporaryDirectory() as directory:
    Path(directory, "large.toml").write_text(f'step_reward = [-0.1, 0.08]\nmap = """\n{LARGE_MAP}\n"""')
    time_command(TYPICAL_COMMANDS[0], directory, 1)  # the first figure ever also compiles the templates
    baseline = time_command("train cliff", directory, 3)
    print(f"{baseline:6.2f} s  gridq train cliff")
    for command in TYPICAL_COMMANDS + LARGE_COMMANDS:
        elapsed = time_command(command, directory, repeats if command in TYPICAL_COMMANDS else 1)
        megabytes = Path(directory, command.split()[1]).stat().st_size / 1e6
        print(
            f"{elapsed:6.2f} s  {elapsed / baseline:5.1f} ×  {megabytes:5.2f} MB  gridq {command}", flush=True
        )
