"""Kernels: functions that are interpreted until compiling them is estimated to save time.

Both modes give bit-identical results, so a job can switch between any two calls.
"""

import sys
import threading
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from qcore.kernels import stored
from qcore.kernels.slots import ArgumentCache, CompiledFunction, pack_value

AVAILABLE = stored.EXPORTED_ARCHIVE.exists() if stored.IN_BROWSER else find_spec("numba") is not None

# Estimated costs in seconds: (before, after) the library is imported.
LOAD_SECONDS = 0.03, 0.003
COMPILE_SECONDS = 1.5, 0.2

_jitables: set[Callable[..., Any]] = set()
_compile_lock = threading.RLock()
_warned = threading.Event()
compile_in_progress = threading.Event()  # set while a background thread compiles


def register_jitable[Function: Callable[..., Any]](function: Function) -> Function:
    """Allow compiled code to call `function`, and return it unchanged."""
    _jitables.add(function)
    return function


@register_jitable
def to_unsigned(index: int) -> int:
    """Return `index` masked to 31 bits, which lets LLVM omit negative-index checks."""
    return index & 0x7FFFFFFF


def to_memoryviews(value: Any) -> Any:
    """Replace the arrays in `value` with memoryviews, which the interpreter indexes three times as fast."""
    if isinstance(value, np.ndarray):
        return value.data
    if isinstance(value, tuple) and hasattr(value, "_make") and not hasattr(value, "is_vectorized"):
        return value._make(map(to_memoryviews, value))
    return value


def start_compile_thread(compile_: Callable[[], None]) -> threading.Thread:
    """Run `compile_` in a new thread. It is not a daemon, since LLVM must finish before shutdown."""

    def run_compiler() -> None:
        # A server releases the GIL at every write, and would wait 5 ms to reacquire it.
        with _compile_lock:
            previous_interval = sys.getswitchinterval()
            sys.setswitchinterval(0.0002)
            compile_in_progress.set()
            try:
                compile_()
            finally:
                compile_in_progress.clear()
                sys.setswitchinterval(previous_interval)

    thread = threading.Thread(target=run_compiler)
    thread.start()
    return thread


class Kernel:
    """A function that is interpreted until its accumulated run time exceeds the cost of compiling it.

    It takes nested tuples of arrays, numbers and Generators, and returns nested plain tuples of numbers.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._python_seconds = 0.0  # time interpreted since machine code was last loaded
        self._compiled: dict[tuple[str, ...], CompiledFunction] = {}  # by the layout of the arguments
        self._is_cache_miss = False
        self._has_failed = False
        self._thread: threading.Thread | None = None

    @property
    def is_compiled(self) -> bool:
        return AVAILABLE and bool(self._compiled)

    def __call__(self, *arguments: Any, last: ArgumentCache | None = None) -> Any:
        """Call the function. With `last`, only arguments that changed since the previous call are packed."""
        last = last or ArgumentCache()
        if AVAILABLE and self._compiled:
            layout, slots = zip(*last.prepare_arguments(arguments, pack_value), strict=True)
            if compiled := self._compiled.get(layout):
                return compiled(b"".join(slots))
        start_time = time.perf_counter()
        result = self._function(*last.prepare_arguments(arguments, to_memoryviews))
        self._python_seconds += time.perf_counter() - start_time
        return result

    def compile_if_needed(self, remaining_seconds: float, arguments: tuple[Any, ...], *, wait: bool) -> None:
        """Load or compile if the time interpreted so far plus `remaining_seconds` exceeds the cost."""
        if not (AVAILABLE and self._python_seconds) or self._has_failed:
            return
        seconds = self._python_seconds + remaining_seconds
        is_loader_imported = stored.IN_BROWSER or "llvmlite.binding" in sys.modules
        if not self._is_cache_miss and seconds > LOAD_SECONDS[is_loader_imported]:
            self._load_kernel(arguments, may_compile=False)
        if self._is_cache_miss and seconds > COMPILE_SECONDS["numba" in sys.modules]:
            if wait:
                self.ensure_compiled(*arguments)
            elif not (self._thread and self._thread.is_alive()):
                self._thread = start_compile_thread(lambda: self.ensure_compiled(*arguments))

    def ensure_compiled(self, *arguments: Any) -> None:
        """Load or compile machine code for the types of `arguments`, without calling it."""
        if AVAILABLE and not self._has_failed:
            with _compile_lock:
                self._load_kernel(arguments, may_compile=True)

    def get_stored_code(self, *arguments: Any, wasm: bool) -> stored.StoredCode:
        return stored.StoredCode(self._function, _jitables, arguments, wasm=wasm)

    def _load_kernel(self, arguments: tuple[Any, ...], *, may_compile: bool) -> None:
        try:
            layout = tuple(pack_value(argument)[0] for argument in arguments)
            if layout not in self._compiled:
                code = self._get_code(arguments, may_compile)
                if not code:
                    self._is_cache_miss = True
                    return
                self._compiled[layout] = stored.load_code(code)
            self._is_cache_miss, self._python_seconds = False, 0.0
        except Exception as error:  # numba and LLVM raise many exception types
            self._has_failed = True
            warn_once(error)

    def _get_code(self, arguments: tuple[Any, ...], may_compile: bool) -> bytes | None:
        if stored.IN_BROWSER:
            return stored.read_exported(self._function, arguments)
        code = self.get_stored_code(*arguments, wasm=False)
        return code.read_code() or (code.compile_code() if may_compile else None)


class InterpretedKernel(Kernel):
    """A kernel that is never compiled and receives its arrays unconverted."""

    def __call__(self, *arguments: Any, last: ArgumentCache | None = None) -> Any:
        return self._function(*arguments)

    def ensure_compiled(self, *arguments: Any) -> None:
        pass


def warn_once(error: Exception) -> None:
    if not _warned.is_set():
        _warned.set()
        message = "gridq could not compile its loop, and uses plain Python: the same results, more slowly."
        warnings.warn(f"{message} The cause: {type(error).__name__}: {error}", RuntimeWarning, stacklevel=2)
