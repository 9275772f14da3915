"""Compile every kernel ahead of time, natively or as WebAssembly. As a script, this is a worker process.

It imports the algorithms, which import `qcore.kernels`, so it cannot be part of that package.
"""

import os
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from qcore.algorithms import ALGORITHMS, dqn, load_plugins
from qcore.catalog import DEFAULT_WORLD, built_in
from qcore.experiments import rollouts
from qcore.kernels import jit
from qcore.kernels.stored import StoredCode
from qcore.run import Run
from qcore.validation import InputError

MAX_WORKERS = 5  # processes, of about 300 MB each
KERNELS_PER_WORKER = 8  # importing numba costs as much as compiling two kernels

Progress = Callable[[list[StoredCode]], Iterable[StoredCode]]  # such as tqdm


def iter_kernels() -> Iterator[tuple[jit.Kernel, tuple[Any, ...]]]:
    """Yield each kernel, except those of plugins, with example arguments of the types that it takes."""
    plugins = load_plugins()
    for algorithm in ALGORITHMS:
        if algorithm not in plugins:
            yield from _iter_loops(algorithm)
    learner = Run(built_in(DEFAULT_WORLD)).learner
    yield dqn.prediction_kernel, (dqn.Network.create_zeros(learner.world), learner.agent.q, 0, 0)
    buffers = rollouts.Rollouts(learner.agent.q, np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool))
    yield rollouts.rollout_kernel, (learner.dynamics, buffers, learner.agent.rng, 0, 0, 0, 0)


def _iter_loops(algorithm: str) -> Iterator[tuple[jit.Kernel, tuple[Any, ...]]]:
    for action_count in 4, 8:
        learner = Run(replace(built_in(DEFAULT_WORLD), moves=action_count), algorithm=algorithm).learner
        if not isinstance(learner.kernel, jit.InterpretedKernel):
            yield learner.kernel, learner.get_arguments()


def list_stored_code(*, wasm: bool) -> list[StoredCode]:
    return [kernel.get_stored_code(*arguments, wasm=wasm) for kernel, arguments in iter_kernels()]


def compile_plugins(*, wasm: bool) -> dict[StoredCode, bytes]:
    """Return the code of each plugin's kernels. One that does not compile is skipped with a warning."""
    binaries = {}
    for algorithm in load_plugins():
        try:
            for kernel, arguments in _iter_loops(algorithm):
                code = kernel.get_stored_code(*arguments, wasm=wasm)
                binaries[code] = code.read_code() or code.compile_code()
        except Exception as error:  # third-party code
            warnings.warn(f"{algorithm} will learn in plain Python: {error}", RuntimeWarning, stacklevel=2)
    return binaries


def compile_kernels(*, wasm: bool, progress: Progress = iter) -> dict[StoredCode, bytes]:
    """Return every kernel's code, or raise InputError without numba. `progress` wraps the cache misses."""
    if not jit.AVAILABLE:
        raise InputError("Compiling requires numba, which is not installed (it has no build for Intel Macs).")
    binaries = {code: code.read_code() or b"" for code in list_stored_code(wasm=wasm)}
    if missing := [code for code in binaries if not binaries[code]]:
        with _start_workers(len(missing) // KERNELS_PER_WORKER, wasm):
            binaries |= {code: code.read_code() or code.compile_code() for code in progress(missing)}
    return binaries | compile_plugins(wasm=wasm)


def build_export_files(progress: Progress = iter) -> dict[str, bytes]:
    """Return the WebAssembly kernel archive by its path in an export, or warn and return no files."""
    try:
        compiled = compile_kernels(wasm=True, progress=progress)
    except Exception as error:  # numba and LLVM raise many exception types
        message = "This export will learn in plain Python: the same results, more slowly."
        warnings.warn(f"{message} {error}", RuntimeWarning, stacklevel=2)
        return {}
    with ZipFile(buffer := BytesIO(), "w") as archive:
        for name, data in {code.exported_name: data for code, data in compiled.items()}.items():
            archive.writestr(ZipInfo(name), data, ZIP_DEFLATED, 9)
    return {"qcore/kernels/exported.zip": buffer.getvalue()}


@contextmanager
def _start_workers(requested_count: int, wasm: bool) -> Iterator[None]:
    """Start processes that fill the cache in reverse order while the caller compiles in forward order."""
    count = min(requested_count, (os.cpu_count() or 1) - 1, MAX_WORKERS)
    command = [sys.executable, "-P", "-m", __name__, "wasm" if wasm else "native", str(count)]
    workers = [subprocess.Popen([*command, str(shard)], stderr=subprocess.DEVNULL) for shard in range(count)]
    try:
        yield
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


if __name__ == "__main__":
    target, shard_count, shard = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    for index, stored_code in enumerate(reversed(list_stored_code(wasm=target == "wasm"))):
        # A rule's 4-action and 8-action kernels share most of their compilation, so they share a shard.
        if (index + 1) // 2 % shard_count == shard and not stored_code.read_code():
            stored_code.compile_code()
