import copy
import gc
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from llvmlite import binding

import qcore
from gridq.cli import main
from qcore import precompile
from qcore.kernels import jit, slots, stored
from qcore.kernels.jit import Kernel, register_jitable

WEIGHTS = np.array([0.5, 0.25])
LARGE_ARRAY = np.zeros(200_000)


class KernelInputs(NamedTuple):
    name: str
    table: np.ndarray
    flag: bool
    empty: tuple = ()


@register_jitable
def sum_math_functions(x):
    return math.exp(x) + math.log(x) + math.sqrt(x) + math.pow(x, 0.3)


def exercise_types(inputs, rng, count):
    if count < 0:
        raise ValueError("negative")
    inputs.table[1, 0] = sum_math_functions(rng.random()) * WEIGHTS[count % 2]
    return inputs.flag, (count + 1, (not inputs.flag, inputs.table[0, 1])), inputs.table.shape


def double_value(x):
    return 2 * x


def call_kernel(kernel, table, count=3):
    return kernel(KernelInputs("unread", table, True), np.random.Generator(np.random.SFC64(1)), count)


@pytest.fixture(scope="module")
def kernel():
    kernel = Kernel(exercise_types)
    for table in np.zeros((2, 2)), np.zeros((2, 4))[:, ::2]:
        kernel.ensure_compiled(KernelInputs("", table, False), np.random.Generator(np.random.SFC64()), 0)
    return kernel


@pytest.mark.parametrize("stride", [1, 2])
def test_any_arguments_results_constants_and_mathematics_pass(kernel, stride):
    compiled_table, plain = (np.arange(12.0).reshape(3, 4)[:, ::stride] for _ in range(2))
    assert repr(call_kernel(kernel, compiled_table)) == repr(call_kernel(Kernel(exercise_types), plain))
    assert compiled_table.tobytes() == plain.tobytes()
    assert kernel.is_compiled and not kernel._python_seconds


def test_threads_keep_their_own_arguments_and_results(kernel):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: call_kernel(kernel, np.full((2, 2), n / 2), n)[1], range(2000))
        assert list(results) == [(n + 1, (False, n / 2)) for n in range(2000)]


def test_a_callers_last_arguments_serve_only_for_the_very_same_objects(kernel):
    inputs, last = KernelInputs("", np.zeros((2, 2)), True), slots.ArgumentCache()
    kernel(inputs, np.random.Generator(np.random.SFC64(1)), 3, last=last)
    first = inputs.table.copy()
    copied_inputs, copied_cache = copy.deepcopy((inputs, last))
    kernel(copied_inputs, np.random.Generator(np.random.SFC64(2)), 3, last=copied_cache)
    assert inputs.table.tolist() == first.tolist() != copied_inputs.table.tolist()


def test_an_exception_in_compiled_code_is_not_lost(kernel):
    with pytest.raises(ValueError, match="Compiled code raised"):
        call_kernel(kernel, np.zeros((2, 2)), -1)


def test_array_cache_entry_is_evicted_when_the_array_is_freed():
    slots.pack_value(array := np.zeros(3))
    key = id(array)
    del array
    gc.collect()
    assert key not in slots._array_cache


def test_arguments_of_other_types_never_reach_the_code(cache_directory):
    kernel = Kernel(double_value)
    kernel.ensure_compiled(1)
    assert [kernel(4), kernel(0.25)] == [8, 0.5]


def test_stored_code_is_used_once_the_work_repays_loading_it(cache_directory, monkeypatch):
    Kernel(double_value).ensure_compiled(1)
    monkeypatch.setattr(jit, "LOAD_SECONDS", (1000, 1000))
    monkeypatch.delattr(stored.StoredCode, "compile_code")
    kernel = Kernel(double_value)
    kernel(1)
    kernel.compile_if_needed(1, (1,), wait=False)
    assert not kernel.is_compiled
    kernel.compile_if_needed(1001, (1,), wait=False)
    assert kernel.is_compiled


@pytest.mark.slow
def test_another_process_loads_a_rule_without_numba():
    qcore.Run(qcore.load_world("cliff")).compile()
    job = """
import sys, qcore
run = qcore.Run(qcore.load_world("maze"))
run.advance(steps=3_000_000)
assert run.learner.kernel.is_compiled and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", job], check=True)


def test_an_edited_rule_is_never_served_stale(cache_directory):
    for factor in 2, 3, 2:
        exec(f"def rule(x): return {factor} * x", names := {"__name__": __name__})
        (kernel := Kernel(names["rule"])).ensure_compiled(1)
        assert (kernel.is_compiled, kernel(5)) == (True, 5 * factor)
    assert len(list(cache_directory.glob("*.native"))) == 2


def test_callee_modified_after_compilation_falls_back_to_python(cache_directory):
    exec("N = 1\ndef helper(): return N\ndef rule(x): return x + helper()", names := {"__name__": __name__})
    register_jitable(names["helper"])
    Kernel(names["rule"]).ensure_compiled(1)
    names["N"] = 2
    with pytest.warns(RuntimeWarning, match="has changed"):
        (kernel := Kernel(names["rule"])).ensure_compiled(1)
    assert kernel(5) == 7


def raise_error(*_):
    raise RuntimeError("simulated")


@pytest.mark.parametrize(("owner", "name"), [(stored.StoredCode, "compile_code"), (stored, "load_code")])
def test_after_a_failure_it_goes_on_in_plain_python_with_one_warning(
    cache_directory, monkeypatch, owner, name
):
    monkeypatch.setattr(owner, name, raise_error)
    kernels = Kernel(double_value), Kernel(double_value)
    with pytest.warns(RuntimeWarning, match="plain Python.*simulated") as warned:
        for kernel in 2 * kernels:
            assert kernel(4) == 8
            kernel.compile_if_needed(1000, (4,), wait=True)
    assert len(warned) == 1
    assert not any(kernel.is_compiled for kernel in kernels)


@pytest.mark.parametrize("function", [lambda x: int(np.base_repr(x)), lambda x: x + LARGE_ARRAY[x]])
def test_uncompilable_function_falls_back_to_python(cache_directory, function):
    with pytest.warns(RuntimeWarning, match="plain Python"):
        (kernel := Kernel(function)).ensure_compiled(1)
    assert kernel(1) == 1
    assert not cache_directory.exists()


def test_an_export_goes_without_kernels_if_compiling_fails(cache_directory, monkeypatch):
    monkeypatch.setattr(precompile, "MAX_WORKERS", 0)
    monkeypatch.setattr(stored.StoredCode, "compile_code", raise_error)
    with pytest.warns(RuntimeWarning, match="simulated"):
        assert precompile.build_export_files() == {}


def test_every_kernel_has_a_name_of_its_own_in_an_export():
    names = {code.exported_name: code._key for code in precompile.list_stored_code(wasm=True)}
    assert set(names.values()) == {code._key for code in precompile.list_stored_code(wasm=True)}


def test_the_command_fills_the_cache_or_says_why_not(cache_directory, monkeypatch, capsys):
    monkeypatch.setattr(precompile, "iter_kernels", lambda: [(Kernel(double_value), (1,))])
    assert main(["compile"]) == 0
    assert len(list(cache_directory.glob("*.native"))) == 1
    monkeypatch.setenv("GRIDQ_CACHE", str(next(cache_directory.iterdir())))
    assert main(["compile"]) == 2
    assert "could not be cached" in capsys.readouterr().err


def test_each_kernel_is_loaded_by_its_own_mcjit_engine(cache_directory, monkeypatch):
    """LLJIT lacks the memory manager that arm64 requires, and can abort the process there."""
    monkeypatch.setattr(binding, "create_lljit_compiler", raise_error)
    # Apple Silicon's default, which also works on other architectures.
    create_engine = mock.Mock(wraps=partial(binding.create_mcjit_compiler, use_lmm=True))
    kernels = Kernel(double_value), Kernel(sum_math_functions)
    binaries = [kernel.get_stored_code(0.7, wasm=False).compile_code() for kernel in kernels]
    monkeypatch.setattr(binding, "create_mcjit_compiler", create_engine)
    functions = [stored.load_code(binary) for binary in binaries]
    gc.collect()
    assert [function(slots.pack_value(0.7)[1]) for function in functions] == [1.4, sum_math_functions(0.7)]
    assert create_engine.call_count == 2


@pytest.mark.slow
def test_without_numba_compile_reports_the_cause_and_an_export_has_no_kernels():
    script = """
import sys
sys.modules.update(numba=None, llvmlite=None)
import gridq.export.folder
from gridq.cli import main
from qcore import precompile
print(main(["compile"]), main(["compile", "--export"]), precompile.build_export_files())
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout == "2 2 {}\n"
    assert process.stderr.count("requires numba") == 3
