"""From the text of an LLVM module to a handler that XLA can call."""

import functools
import platform
import sys
import threading
from collections.abc import Callable
from typing import Any

import jax

from jaxenv.compiler import ffi

# XLA cannot forget a handler, so its code must stay for as long as the process does.
_LOADED: dict[str, Any] = {}
_LOCK = threading.Lock()


@functools.cache
def find_obstacle() -> str | None:
    """Return why our own machine code cannot run here, if it cannot."""
    if platform.machine() != "x86_64" or sys.platform not in ("linux", "darwin"):
        return "it needs an x86-64 processor, under Linux or macOS"
    if not _get_llvm().get_host_cpu_features().get("avx2"):
        return "it needs a processor with AVX2"
    return ffi.find_mismatch(ffi.read_header())


def count_vector_bytes() -> int:
    return 64 if _get_llvm().get_host_cpu_features().get("avx512f") else 32


def register(digest: str, write_module: Callable[[], str], *, simplify: bool) -> str:
    """Compile a module unless that has been done, and return the name by which XLA calls it.

    Unless it is to `simplify`, LLVM only chooses instructions and registers.
    """
    name = f"jaxenv_{digest}"
    with _LOCK:
        if name not in _LOADED:
            linker, library = _load(_compile(write_module(), simplify))
            handler = jax.ffi.pycapsule(ffi.Handler(library["handle"]))
            jax.ffi.register_ffi_target(name, handler, platform="cpu")
            _LOADED[name] = linker, library
    return name


@functools.cache
def _get_llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


def _compile(text: str, simplify: bool) -> bytes:
    llvm = _get_llvm()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=1,
        reloc="pic",
        codemodel="small",
        jit=True,
    )
    module = llvm.parse_assembly(text)
    if simplify:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = False
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(module, builder)
    return machine.emit_object(module)


def _load(code: bytes) -> tuple[Any, Any]:
    """Return a linker, and the library that it made of an object file.

    Code reaches its constants by offsets of 32 bits. JITLink puts both in one piece of memory.
    LLVM's older linkers do not, and abort the process if their pieces happen to lie far apart.
    """
    llvm = _get_llvm()
    linker = llvm.create_lljit_compiler(use_jit_link=True)
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    return linker, builder.export_symbol("handle").link(linker, "program")
