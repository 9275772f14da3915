"""gridq compile: fill the kernel cache ahead of time."""

from argparse import ArgumentParser, Namespace
from functools import partial

from tqdm import tqdm  # type: ignore[import-untyped]

from gridq.commands.terminal import sanitize_text
from qcore import kernels, precompile
from qcore.validation import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--export", action="store_true", help="compile for exported directories instead")


def run_command(arguments: Namespace) -> None:
    progress = partial(tqdm, desc="Compiling", unit="kernel", leave=False, disable=None)
    compiled = precompile.compile_kernels(wasm=arguments.export, progress=progress)
    if not all(code.read_code() for code in compiled):
        raise InputError(
            f"The kernels could not be cached in {kernels.get_cache_directory()}. It must be a directory "
            "that you can write and other users cannot. Name another in GRIDQ_CACHE."
        )
    print(sanitize_text(f"{len(compiled)} kernels are ready in {kernels.get_cache_directory()}."))
