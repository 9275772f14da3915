"""Cache keys for functions: a digest of everything that affects their machine code, or a stable name."""

from collections.abc import Callable, Collection, Iterator
from enum import EnumType
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

Function = Callable[..., Any]


def compute_digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:32]


def compute_fingerprints(function: Function, jitables: Collection[Function]) -> dict[Function, str]:
    """Return a digest of the bytecode and referenced values of `function` and of each callee in `jitables`.

    Comments, docstrings, line numbers and unreferenced code do not affect a digest.
    """
    digests: dict[Function, str] = {}

    def describe_value(value: Any, names: list[str]) -> object:
        if isinstance(value, FunctionType) and (value is function or value in jitables):
            if value not in digests:
                digests[value] = "itself"  # a placeholder that terminates recursion
                digests[value] = compute_digest(*describe_function(value))
            return digests[value]
        if isinstance(value, CodeType):
            constants = describe_value(value.co_consts, names)
            return value.co_code, constants, value.co_names, value.co_varnames, value.co_argcount
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, sha256(value.tobytes()).digest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [describe_value(each, names) for each in value]
        if isinstance(value, ModuleType):
            return value.__name__, describe_names(vars(value), names)
        if isinstance(value, EnumType):
            return repr(value.__members__)
        if hasattr(value, "__qualname__"):  # a class, or a library's function
            return value.__qualname__, getattr(value, "_fields", ()), getattr(value, "_field_defaults", {})
        return repr(value)

    def describe_names(namespace: dict[str, Any], names: list[str]) -> object:
        used = [name for name in names if name in namespace]
        return [(name, describe_value(namespace[name], [n for n in names if n != name])) for name in used]

    def describe_function(each: FunctionType) -> Iterator[object]:
        code, names = each.__code__, sorted(set(_iter_names(each.__code__)))
        without_docstring = tuple(None if value is each.__doc__ else value for value in code.co_consts)
        code = code.replace(co_consts=without_docstring)
        yield describe_value((code, each.__defaults__, _get_closure(each)), names)
        yield describe_names(each.__globals__, names)

    describe_value(function, [])
    return digests


def get_stable_name(value: Any) -> str:
    """Return a function's qualified name and closure, which are equal in all Python versions."""
    if isinstance(value, FunctionType):
        location = f"{value.__module__}.{value.__qualname__}:{value.__code__.co_firstlineno}"
        return location + get_stable_name(_get_closure(value))
    if isinstance(value, tuple):
        return f"({', '.join(map(get_stable_name, value))})"
    return repr(value)


def _get_closure(function: FunctionType) -> tuple[Any, ...]:
    return tuple(cell.cell_contents for cell in function.__closure__ or ())


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names that `code` and its nested functions use."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)
