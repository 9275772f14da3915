"""Compile LLVM IR to object code and load it into this process. Requires llvmlite, but not numba."""

from typing import Any

from llvmlite import binding  # type: ignore[import-untyped]

WASM_FEATURES = "+mutable-globals,+nontrapping-fptoint,+sign-ext,+bulk-memory"  # all in Safari 15

_engines: list[Any] = []  # an engine unmaps its code when it is garbage collected


def emit_object_code(bitcode: bytes, *, wasm: bool) -> bytes:
    machine = _create_wasm_machine() if wasm else _create_native_machine()
    # Closed here, since the garbage collector might free the context before the module that lives in it.
    with binding.create_context() as context, binding.parse_bitcode(bitcode, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(speed_level=2))
        passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))


def load_object_code(code: bytes) -> int:
    """Load the object file `code` and return the address of its `entry` symbol.

    MCJIT is required: on arm64, only its memory manager keeps sections within relocation range, and LLJIT
    can abort the process (numba issue 8567). Every kernel exports `entry`, so each has its own engine.
    """
    binding.check_jit_execution()  # raises OSError where LLVM would abort, as under SELinux
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _create_native_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address("entry"))


def _create_native_machine() -> Any:
    """Target the generic CPU of this architecture, so that machines can share a cache."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(opt=3, jit=True)


def _create_wasm_machine() -> Any:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple("wasm32-unknown-emscripten")
    return target.create_target_machine("mvp", WASM_FEATURES, opt=2, reloc="pic", codemodel="default")
