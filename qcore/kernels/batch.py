"""Call native code many times in one foreign call, so that the GIL is released throughout."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qcore.kernels.jit import Kernel
from qcore.kernels.slots import CompiledFunction, pack_value

ADDRESS_SLOT = 4  # of an array's slots

# Each row of `rows` holds a function, its slots and its result. A null function ends them.
_DRIVER_IR = """
    define i32 @entry(ptr %rows, ptr %unused) {
        start:  br label %test
        test:   %row = phi ptr [%rows, %start], [%next, %call]
                %status = phi i32 [0, %start], [%new_status, %call]
                %function = load ptr, ptr %row
                %has_function = icmp ne ptr %function, null
                br i1 %has_function, label %call, label %end
        call:   %fields = load [3 x ptr], ptr %row
                %slots = extractvalue [3 x ptr] %fields, 1
                %result = extractvalue [3 x ptr] %fields, 2
                %call_status = call i32 %function(ptr %slots, ptr %result)
                %new_status = or i32 %status, %call_status
                %next = getelementptr [3 x ptr], ptr %row, i32 1
                br label %test
        end:    ret i32 %status
    }"""


class PerCall(NamedTuple):
    """An argument that is `values[i]` in call i: an integer, an array, or the state of a `generator`."""

    values: NDArray[Any]
    generator: np.random.Generator | None = None  # any one, since it gives only the type


def call_batch(kernel: Kernel, count: int, *arguments: Any) -> NDArray[Any]:
    """Call the native code of `kernel` `count` times. Return the results as a structured array."""
    columns, offset = {}, 0

    def select_examples(value: Any) -> Any:
        nonlocal offset
        if isinstance(value, PerCall):
            values, value = value.values, value.generator or value.values[0]
            slot = offset + ADDRESS_SLOT * isinstance(value, np.ndarray)
            columns[slot] = _get_row_addresses(values) if values.ndim > 1 else values
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(select_examples, value))
        offset += len(pack_value(value)[1]) // 8
        return value

    layout, packed = zip(*map(pack_value, examples := select_examples(arguments)), strict=True)
    if layout not in kernel._compiled:
        kernel.ensure_compiled(*examples)
    slots, compiled = np.tile(np.frombuffer(b"".join(packed), np.int64), (count, 1)), kernel._compiled[layout]
    for index, words in columns.items():
        slots[:, index] = words
    results = np.zeros(count, compiled._result.dtype)
    function = np.frombuffer(compiled._entry, np.int64).repeat(count)
    rows = np.column_stack([function, _get_row_addresses(slots), _get_row_addresses(results)])
    _load_driver()(rows.tobytes() + bytes(8))
    return results


def _get_row_addresses(array: NDArray[Any]) -> NDArray[np.int64]:
    return array.ctypes.data + array.strides[0] * np.arange(len(array))


@cache
def _load_driver() -> CompiledFunction:
    from qcore.kernels import llvm

    bitcode = llvm.binding.parse_assembly(_DRIVER_IR).as_bitcode()  # type: ignore[attr-defined]
    return CompiledFunction(llvm.load_object_code(llvm.emit_object_code(bitcode, wasm=False)), "q")
