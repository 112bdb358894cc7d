"""The handler runs only where XLA's interface and the processor are as it assumes."""

import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxenv.compiler import ffi, linking, primitive
from jaxenv.compiler.graph import Graph
from jaxenv.compiler.program import Program


def test_this_jaxs_header_is_known():
    assert ffi.find_mismatch(ffi.read_header()) is None


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("API_MAJOR 0", "API_MAJOR 1", "version"),
        ("  void* data;\n  int64_t rank;", "  int64_t rank;\n  void* data;", "XLA_FFI_Buffer"),
        ("  int64_t rank;", "  int32_t rank;", "XLA_FFI_Buffer"),
        ("  XLA_FFI_Args args;", "  int flags;\n  XLA_FFI_Args args;", "XLA_FFI_CallFrame"),
        ("  void** args;", "  void** args;\n  int flags;", "XLA_FFI_Args"),
        ("  _XLA_FFI_API_STRUCT_FIELD(XLA_FFI_Stream_Get);", "", "XLA_FFI_Api"),
    ],
)
def test_a_changed_layout_is_noticed(old, new, named):
    assert old in ffi.read_header()
    assert named in ffi.find_mismatch(ffi.read_header().replace(old, new))


@pytest.mark.parametrize("unknown", ["header", "processor"])
def test_jaxs_back_end_takes_over_where_something_is_unknown(unknown, monkeypatch):
    if unknown == "header":
        monkeypatch.setattr(ffi, "read_header", lambda: "")
    else:
        monkeypatch.setattr(linking.platform, "machine", lambda: "riscv64")
    monkeypatch.setattr(linking, "find_obstacle", linking.find_obstacle.__wrapped__)
    made = Graph("float32")
    program = Program(made, 2 * made.input(2))

    run = jax.jit(lambda x: primitive.run(program, [x]))
    assert "custom_call" not in run.lower(np.ones(2)).as_text()
    np.testing.assert_array_equal(run(np.ones(2)), [2, 2])
    with pytest.raises(ValueError, match="'llvm' cannot run here"):
        primitive.run(program, [np.ones(2)], backend="llvm")


def test_a_processor_without_avx512_gets_the_same_results(monkeypatch):
    from tests.compiler.test_backends import call, draw, expect, make_program

    llvm = linking._get_llvm()
    features = llvm.get_host_cpu_features()
    features.update({name: False for name in features if "avx512" in name or "avx10" in name})
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: features)
    monkeypatch.setattr(llvm, "get_host_cpu_name", lambda: "haswell")
    given = np.float32(draw(40))
    found = jax.vmap(call(make_program(50, "float32"), "llvm"))(given[:, :3], given[:, 3:])
    assert linking.count_vector_bytes() == 32
    np.testing.assert_allclose(found, expect(50, given), atol=1e-4)


SCATTERED_MEMORY = """
import mmap, jax, numpy as np
from tests.compiler.test_backends import call, draw, expect, make_program

def check(seed):
    given = np.float32(draw(4))
    found = jax.vmap(call(make_program(seed, "float32"), "llvm"))(given[:, :3], given[:, 3:])
    np.testing.assert_allclose(found, expect(seed, given), atol=1e-4)

def take_pages(count):
    return [mmap.mmap(-1, mmap.PAGESIZE) for _ in range(count)]

check(3)
# Single pages are free high up, and any larger room lies gigabytes below them.
high = take_pages(40_000)
below = mmap.mmap(-1, 2**33, mmap.MAP_PRIVATE, prot=0), take_pages(2000)
for page in high[::2]:
    page.close()
check(50)
"""


@pytest.mark.slow
def test_a_program_runs_where_free_memory_is_scattered():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", SCATTERED_MEMORY], cwd=root, capture_output=True)
    assert done.returncode == 0, done.stderr
