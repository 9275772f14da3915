"""JIT compilation of the learning loop. No other package imports numba or llvmlite."""

from qcore.kernels.cache import get_cache_directory, read_cache, write_cache
from qcore.kernels.image import MemoryImage
from qcore.kernels.jit import AVAILABLE, Kernel, compile_in_progress, register_jitable, start_compile_thread

__all__ = [
    "AVAILABLE",
    "Kernel",
    "MemoryImage",
    "compile_in_progress",
    "get_cache_directory",
    "read_cache",
    "register_jitable",
    "start_compile_thread",
    "write_cache",
]
