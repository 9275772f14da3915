"""Obtain a function's machine code from the cache, the compiler or, in a browser, the export's archive."""

import ctypes
import json
import sys
import sysconfig
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from qcore.kernels.cache import read_cache, write_cache
from qcore.kernels.fingerprint import Function, compute_digest, compute_fingerprints, get_stable_name
from qcore.kernels.slots import CompiledFunction, pack_value

PACKAGE_DIRECTORY = Path(__file__).parent
IN_BROWSER = sys.platform == "emscripten"
EXPORTED_ARCHIVE = PACKAGE_DIRECTORY / "exported.zip"  # exists only in an export


class StoredCode:
    """One function's code for one argument layout: a JSON line with the result layout, then the binary."""

    def __init__(
        self, function: Function, jitables: Collection[Function], arguments: tuple[Any, ...], *, wasm: bool
    ) -> None:
        self._function, self._arguments, self._wasm = function, arguments, wasm
        self._calls = compute_fingerprints(function, jitables)
        key = compute_digest(self._calls[function], pack_value(arguments)[0], _hash_toolchain())
        self._ir_key, self._key = f"{key}.ir", f"{key}.{'wasm' if wasm else 'native'}"

    @property
    def exported_name(self) -> str:
        return _get_exported_name(self._function, self._arguments)

    def read_code(self) -> bytes | None:
        return read_cache(self._key)

    def compile_code(self) -> bytes:
        from qcore.kernels import llvm, wasm

        result, _, bitcode = (read_cache(self._ir_key) or self._compile_to_ir()).partition(b"\n")
        code = llvm.emit_object_code(bitcode, wasm=self._wasm)
        write_cache(self._key, stored := result + b"\n" + (wasm.link_library(code) if self._wasm else code))
        return stored

    def _compile_to_ir(self) -> bytes:
        """Run numba. This is the slow step, and the native and WebAssembly targets share its result."""
        from qcore.kernels import compiler

        bitcode, result = compiler.compile_to_ir(self._function, self._calls, self._arguments)
        write_cache(self._ir_key, stored := json.dumps(result).encode() + b"\n" + bitcode)
        return stored


def _get_exported_name(function: Function, arguments: tuple[Any, ...]) -> str:
    return compute_digest(get_stable_name(function), pack_value(arguments)[0])


def read_exported(function: Function, arguments: tuple[Any, ...]) -> bytes:
    from zipfile import ZipFile

    with ZipFile(EXPORTED_ARCHIVE) as archive:
        return archive.read(_get_exported_name(function, arguments))


def load_code(stored: bytes) -> CompiledFunction:
    result, _, code = stored.partition(b"\n")
    if IN_BROWSER:
        (library := PACKAGE_DIRECTORY / f"{compute_digest(code)}.so").write_bytes(code)
        address = ctypes.c_void_p.from_buffer(ctypes.CDLL(str(library)).entry).value or 0
    else:
        from qcore.kernels import llvm

        address = llvm.load_object_code(code)
    return CompiledFunction(address, json.loads(result))


@cache
def _hash_toolchain() -> str:
    """Hash the toolchain. llvmlite's version identifies numba's, and is faster to import."""
    import llvmlite  # type: ignore[import-untyped]

    names = "compiler", "llvm", "slots", "wasm"
    sources = [(PACKAGE_DIRECTORY / f"{name}.py").read_bytes() for name in names]
    versions = llvmlite.__version__, sys.implementation.cache_tag, sysconfig.get_platform()
    return compute_digest(sources, *versions)
