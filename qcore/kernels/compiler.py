"""Compile Python to target-independent LLVM IR. Only this module imports numba."""

# numba's stubs leave out most of what an extension needs.
# mypy: disable-error-code="arg-type,attr-defined,call-arg,call-overload,import-untyped,untyped-decorator"

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from qcore.kernels.fingerprint import Function
from qcore.kernels.hints import is_unlikely, sum_products, vector_range
from qcore.kernels.slots import ResultLayout, get_type_code, pack_value

# Counting references to arrays would take 80% of a step, and would tie the code to numba's runtime.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = _OPTIONS | {"forceinline": True}
_get_codegen = cache(JITCPUCodegen)  # one of our own, since it keeps the optimization level of its creation
_registered: dict[Function, str] = {}  # each function's fingerprint at registration


def compile_to_ir(
    function: Function, calls: Mapping[Function, str], arguments: tuple[Any, ...]
) -> tuple[bytes, ResultLayout]:
    """Return bitcode that exports `entry`, and its result layout. `calls` maps callees to fingerprints."""
    _register_functions(calls)
    types = tuple(map(_get_numba_type, arguments))
    with _disable_optimization():
        compiled: Any = numba.njit(types, no_cpython_wrapper=True, **_OPTIONS)(function)
    text = compiled.inspect_llvm(types)
    if "numba.dynamic.globals" in text:  # an address, which would be wrong in any other process
        raise ValueError("A constant array must be contiguous, and no larger than 1 MB.")

    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        inner = next(symbol for symbol in module.functions if not symbol.is_declaration)
        slot_count = len(pack_value(arguments)[1]) // 8
        module.link_in(llvm.parse_assembly(_build_entry_ir(inner, slot_count), context))
        for symbol in (*module.functions, *module.global_variables):
            if not symbol.is_declaration and symbol.name != "entry":
                symbol.linkage = "internal"
        return module.as_bitcode(), _get_result_layout(compiled.nopython_signatures[0].return_type)


@contextmanager
def _disable_optimization() -> Iterator[None]:
    """Leave optimization to `qcore.kernels.llvm`. numba would unroll and vectorize for the host CPU."""
    config: Any = numba.config
    with global_compiler_lock:
        context = cpu_target.target_context
        previous = config.OPT, context._internal_codegen
        try:
            config.OPT = type(config.OPT)(0)
            context._internal_codegen = _get_codegen("gridq")
            yield
        finally:
            config.OPT, context._internal_codegen = previous


def _register_functions(calls: Mapping[Function, str]) -> None:
    for function, fingerprint in calls.items():
        if function not in _registered:
            extending.register_jitable(**_INLINED)(function)
        if _registered.setdefault(function, fingerprint) != fingerprint:  # numba would use its old code
            raise ValueError(f"{function.__name__} has changed since it was compiled. Restart Python.")


def _build_entry_ir(inner: Any, slot_count: int) -> str:
    """IR for `entry`, which loads each slot and calls numba's function: (result, exception, *arguments).

    Inlining that call drops the exception objects, whose addresses `wasm.link_library` cannot relocate.
    """
    result, exception, *ir_types = (str(argument.type) for argument in inner.arguments)
    if len(ir_types) != slot_count:
        raise ValueError(f"numba flattens these arguments into {len(ir_types)} values, not {slot_count}.")
    loads = (
        f"%slot{index} = getelementptr i64, ptr %slots, i32 {index}\n"
        f"%value{index} = load {ir_type}, ptr %slot{index}\n"
        for index, ir_type in enumerate(ir_types)
    )
    values = "".join(f", {ir_type} %value{index}" for index, ir_type in enumerate(ir_types))
    return f"""
        declare i32 @"{inner.name}"({", ".join([result, exception, *ir_types])})
        define i32 @entry(ptr %slots, ptr %result) nounwind "wasm-export-name"="entry" {{
            %exception = alloca ptr
            {"".join(loads)}
            %status = call i32 @"{inner.name}"(ptr %result, ptr %exception{values}) alwaysinline
            ret i32 %status
        }}"""


def _get_numba_type(value: Any) -> Any:
    """Return the numba type that matches `slots.pack_value(value)`."""
    if isinstance(value, tuple):
        return numba.types.BaseTuple.from_types([_get_numba_type(member) for member in value], type(value))
    if isinstance(value, np.ndarray):
        order = "C" if value.flags.c_contiguous else "A"
        return numba.types.Array(numba.from_dtype(value.dtype), value.ndim, order)
    if isinstance(value, np.random.Generator):
        return _GeneratorType("Generator")
    if isinstance(value, str):
        return numba.types.none
    return {"?": numba.boolean, "q": numba.int64, "d": numba.float64}[get_type_code(type(value))]


def _get_result_layout(numba_type: Any) -> ResultLayout:
    if isinstance(numba_type, numba.types.BaseTuple):
        return [_get_result_layout(member) for member in numba_type]
    return np.dtype(str(numba.types.unliteral(numba_type))).str


extending.type_callable(is_unlikely)(lambda _: lambda condition: numba.boolean)


@extending.lower_builtin(is_unlikely, numba.boolean)
def _lower_is_unlikely(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    bit = ir.IntType(1)
    expect = builder.module.declare_intrinsic("llvm.expect", [bit], ir.FunctionType(bit, [bit, bit]))
    return builder.call(expect, [arguments[0], bit(0)])


extending.overload(vector_range, jit_options=_INLINED)(lambda count: lambda count: range(count))


@extending.overload(sum_products, jit_options=_INLINED, strict=False)
def _overload_sum_products(left: Any, right: Any) -> Any:
    def sum_in_order(left: Any, right: Any) -> Any:
        a = b = c = d = -0.0  # the identity of addition, also for −0
        for block in range(len(left) >> 2):
            index = 4 * (block & 0xFFFFFFF)  # the mask removes negative-index checks
            a, b = a + left[index] * right[index], b + left[index + 1] * right[index + 1]
            c, d = c + left[index + 2] * right[index + 2], d + left[index + 3] * right[index + 3]
        return a + b + c + d

    return sum_in_order


class _GeneratorType(numba.types.Type):
    """An SFC64 Generator with `random()` alone, represented by the address of numpy's state."""


@extending.register_model(_GeneratorType)
def _build_generator_model(manager: Any, numba_type: Any) -> Any:
    return extending.models.OpaqueModel(manager, numba_type)


@extending.intrinsic
def _draw_next_double(_: Any, rng: Any) -> Any:
    """Advance SFC64 in place. Unlike a call into numpy, this is inlined, and runs without Python."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        u64 = ir.IntType(64)
        state = builder.bitcast(arguments[0], u64.as_pointer())
        pointers = [builder.gep(state, [u64(index)]) for index in range(4)]
        a, b, c, counter = map(builder.load, pointers)
        output = builder.add(builder.add(a, b), counter)
        next_state = (
            builder.xor(b, builder.lshr(b, u64(11))),
            builder.add(c, builder.shl(c, u64(3))),
            builder.add(builder.or_(builder.shl(c, u64(24)), builder.lshr(c, u64(40))), output),
            builder.add(counter, u64(1)),
        )
        for word, pointer in zip(next_state, pointers, strict=True):
            builder.store(word, pointer)
        mantissa = builder.sitofp(builder.lshr(output, u64(11)), ir.DoubleType())
        return builder.fmul(mantissa, ir.DoubleType()(2.0**-53))

    return numba.float64(rng), generate_code


extending.overload_method(_GeneratorType, "random", jit_options=_INLINED)(
    lambda rng: lambda rng: _draw_next_double(rng)
)
