"""The one calling convention: `int entry(void *slots, void *result)`, natively and in the browser.

The arguments are flattened into slots of eight bytes, in the order in which numba flattens them.
The result is a C struct, which numpy reads back as nested tuples. A status other than 0 is an exception.
"""

import ctypes
import operator
import struct
import threading
import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

EntryFunction = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
ResultLayout = str | list["ResultLayout"]  # a dtype's code, or a tuple's members
Packed = tuple[str, bytes]

_SLOT_FORMATS = {"?": "?7x", "q": "q", "d": "d"}
_array_cache: dict[int, tuple[Packed, object]] = {}  # by id(array); evicted when the array is freed


def get_type_code(cls: type) -> str:
    """Return the `struct` format character for the numeric type `cls`, or an empty string for other types."""
    if issubclass(cls, bool | np.bool_):
        return "?"
    if issubclass(cls, int | np.integer):
        return "q"
    return "d" if issubclass(cls, float | np.floating) else ""


def pack_value(value: Any) -> Packed:
    """Return the type layout and the slots of `value`. Slots hold addresses, so keep `value` alive."""
    cls: type = type(value)
    return _get_packer(cls)(value)


@cache
def _get_packer(cls: type) -> Callable[[Any], Packed]:
    if issubclass(cls, tuple):
        return lambda value: _get_tuple_packer(cls, *map(type, value))(value)
    if issubclass(cls, np.ndarray):
        return _pack_array
    if issubclass(cls, np.random.Generator):
        return _pack_generator
    if issubclass(cls, str):
        return lambda _: ("text", bytes(8))  # which no kernel reads
    if code := get_type_code(cls):
        pack_number = struct.Struct(_SLOT_FORMATS[code]).pack
        return lambda value: (code, pack_number(value))
    raise TypeError(f"Compiled code cannot be given a {cls.__name__}.")


@cache
def _get_tuple_packer(cls: type, *members: type) -> Callable[[Any], Packed]:
    name, codes = f"{cls.__name__}{getattr(cls, '_fields', '')}", [*map(get_type_code, members)]
    if all(codes):
        layout = name + "".join(codes)
        pack_numbers = struct.Struct("".join(_SLOT_FORMATS[code] for code in codes)).pack
        return lambda value: (layout, pack_numbers(*value))
    packers = [*map(_get_packer, members)]

    def pack_members(value: tuple[Any, ...]) -> Packed:
        layouts, slots = zip(*map(operator.call, packers, value, strict=True), strict=True)
        return f"{name}({','.join(layouts)})", b"".join(slots)

    return pack_members


def _pack_array(array: NDArray[Any]) -> Packed:
    """Pack `array`, caching the result for its lifetime because `array.ctypes` is slow."""
    cached = _array_cache.get(key := id(array))
    if not cached:
        layout, to_slots = _get_array_layout(array.dtype, array.ndim, array.flags.c_contiguous)
        if not array.size:
            return layout, to_slots(0, array.itemsize, 0, *array.shape, *array.strides)
        slots = to_slots(array.size, array.itemsize, array.ctypes.data, *array.shape, *array.strides)
        cached = _array_cache[key] = (layout, slots), weakref.ref(array, partial(_array_cache.pop, key))
    return cached[0]


@cache
def _get_array_layout(
    dtype: np.dtype[Any], dimensions: int, is_contiguous: bool
) -> tuple[str, Callable[..., bytes]]:
    """The first two slots, for a reference count and a Python object, stay empty."""
    fields = struct.Struct(f"16x{3 + 2 * dimensions}q")
    return f"{dtype.str}[{dimensions}{'C' if is_contiguous else 'A'}]", fields.pack


def _pack_generator(rng: np.random.Generator) -> Packed:
    if not isinstance(bits := rng.bit_generator, np.random.SFC64):
        raise TypeError(f"Compiled code needs an SFC64 bit generator; got {type(bits).__name__}.")
    return "Generator", struct.pack("q", bits.ctypes.state_address)


class ArgumentCache:
    """One caller's most recently prepared arguments. Preparing them costs as much as thousands of steps."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, Callable[[Any], Any], Any]] = {}

    def prepare_arguments(self, arguments: tuple[Any, ...], prepare: Callable[[Any], Any]) -> list[Any]:
        entries, results = self._entries, []
        for index, value in enumerate(arguments):
            cached = entries.get(index)
            if not cached or cached[0] is not value or cached[1] is not prepare:
                cached = entries[index] = value, prepare, prepare(value)
            results.append(cached[2])
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty, since the addresses here are those of the original's arrays."""
        return ArgumentCache, ()


class CompiledFunction(threading.local):
    """A callable for the machine code at `address`, with a thread-local result buffer."""

    def __init__(self, address: int, result: ResultLayout) -> None:
        self._entry = EntryFunction(address)
        self._result = np.zeros((), build_dtype(result))
        self._result_address = self._result.ctypes.data

    def __call__(self, slots: bytes) -> Any:
        if self._entry(slots, self._result_address):
            raise ValueError("Compiled code raised; to debug it, set qcore.kernels.jit.AVAILABLE = False.")
        return self._result.item()


def build_dtype(result: ResultLayout) -> np.dtype[Any]:
    if isinstance(result, str):
        return np.dtype(result)
    return np.dtype([("", build_dtype(member)) for member in result], align=True)
