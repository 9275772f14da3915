"""A memory image, with which WebAssembly kernels run without Python. static/export/machine.js loads it."""

import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qcore.kernels.jit import Kernel
from qcore.kernels.slots import build_dtype, pack_value

STACK_BYTES = 65536  # at the start of memory, so that an overflow traps
ALIGNMENT = 16


class MemoryImage:
    """Kernels and their arguments. Kernels that are given the same array share it.

    A number or an array is named by its last two path components, such as `settings.alpha`. All slots of
    one name hold one variable, so a result that has the name of an argument becomes its next value.
    """

    def __init__(self) -> None:
        self._data = bytearray(STACK_BYTES)
        self._addresses: dict[object, tuple[int, object]] = {}  # with the owner, whose key must stay in use
        self._slots: dict[str, list[tuple[int, str]]] = defaultdict(list)  # (address, dtype)
        self._arrays: dict[str, tuple[int, str, int]] = {}  # (address, dtype, size)
        self._kernels: dict[str, dict[str, Any]] = {}

    def add_kernel(
        self, name: str, kernel: Kernel, arguments: Mapping[str, Any], results: Mapping[int, str]
    ) -> None:
        """Compile `kernel` for `arguments`. `results` names numbers by index in its flattened result."""
        stored_code = kernel.get_stored_code(*arguments.values(), wasm=True)
        layout, _, code = (stored_code.read_code() or stored_code.compile_code()).partition(b"\n")
        result_dtype = build_dtype(json.loads(layout))
        result_address = self._append_bytes(bytes(result_dtype.itemsize))
        fields = list(_iter_fields(result_dtype, result_address))
        address = slots_address = self._append_bytes(pack_value(tuple(arguments.values()))[1])
        for key, value in arguments.items():
            address = self._relocate_slots(address, value, (key,))
        self._kernels[name] = {
            "code": b64encode(code).decode(),
            "base": self._append_bytes(bytes(len(code))),  # room for the module's constants
            "entry": (slots_address, result_address),
            "results": {variable: fields[index] for index, variable in results.items()},
        }

    def to_document(self) -> dict[str, Any]:
        data = b64encode(self._data).decode()
        layout = {"stack": STACK_BYTES, "slots": self._slots, "arrays": self._arrays}
        return {"data": data, "kernels": self._kernels, **layout}

    def _relocate_slots(self, address: int, value: Any, path: tuple[str, ...]) -> int:
        """Point the slots of `value` at `address` into this image, and return the next slot's address."""
        if isinstance(value, tuple):
            for field, member in zip(getattr(value, "_fields", range(len(value))), value, strict=True):
                address = self._relocate_slots(address, member, (*path, str(field)))
            return address
        name, (layout, slots) = ".".join(path[-2:]), pack_value(value)
        words = np.frombuffer(slots, np.int64).copy()
        if isinstance(value, np.ndarray):
            contiguous = np.ascontiguousarray(value)
            words[4] = self._store_once((contiguous.ctypes.data, value.nbytes), contiguous, value.tobytes())
            words[5 + value.ndim :] = contiguous.strides
            self._arrays[name] = int(words[4]), value.dtype.name, value.size
        elif isinstance(value, np.random.Generator):
            words[0] = self._store_once(
                id(value), value, value.bit_generator.state["state"]["state"].tobytes()
            )
        elif not isinstance(value, str):
            self._slots[name].append((address, np.dtype(layout).name))
        self._data[address : address + len(slots)] = words.tobytes()
        return address + len(slots)

    def _store_once(self, key: object, owner: object, data: bytes) -> int:
        if key not in self._addresses:
            self._addresses[key] = self._append_bytes(data), owner
        return self._addresses[key][0]

    def _append_bytes(self, data: bytes) -> int:
        self._data += bytes(-len(self._data) % ALIGNMENT) + data
        return len(self._data) - len(data)


def _iter_fields(dtype: np.dtype[Any], address: int) -> Iterator[tuple[int, str]]:
    """Yield the address and the dtype of each number in a struct at `address`."""
    if dtype.fields is None:
        yield address, dtype.name
    for member, offset, *_ in (dtype.fields or {}).values():
        yield from _iter_fields(member, address + offset)
