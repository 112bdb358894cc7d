"""The handler by which XLA calls a compiled program, and shares its lanes out among threads.

It is written in LLVM's own language, so that users need no C compiler. It therefore cannot include
XLA's header. Instead the header is read, and must declare the structures that the handler assumes.
"""

import ctypes
import re
import string
from pathlib import Path

import jax

Handler = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)

# The members of each structure. `*` marks a pointer, and `...` allows more after these.
_HEAD = "size_t struct_size, *extension_start"
_STRUCTURES = {
    "Api_Version": f"{_HEAD}, int major_version, int minor_version",
    "Args": f"{_HEAD}, int64_t size, *types, *args",
    "Rets": f"{_HEAD}, int64_t size, *types, *rets",
    "Buffer": f"{_HEAD}, DataType dtype, *data, int64_t rank, *dims ...",
    "CallFrame": f"{_HEAD}, *api, *ctx, ExecutionStage stage, Args args, Rets rets ...",
    "(?:Extension_Base|InternalExtension)": r"size_t struct_size, \w+_Type type, *next",
    "Metadata_Extension": r"(?:Extension_Base|InternalExtension) extension_base, *metadata ...",
    "Metadata": "size_t struct_size, Api_Version api_version, Handler_Traits traits, "
    "TypeId state_type_id ...",
    "ThreadPool_Schedule_Args": f"{_HEAD}, *ctx, *task, *data",
    "ThreadPool_NumThreads_Args": f"{_HEAD}, *ctx, *num_threads",
    "Error_Destroy_Args": f"{_HEAD}, *error",
    "Api": rf"{_HEAD}, Api_Version api_version, *internal_api, (?:*\w+, ){{2}}*Error_Destroy, "
    r"(?:*\w+, ){8}*ThreadPool_Schedule, *ThreadPool_NumThreads ...",
}

_HANDLER = string.Template(Path(__file__).with_name("handler.ll").read_text())


def read_header() -> str:
    """Return XLA's header without its comments, or nothing if this JAX has none."""
    path = Path(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h")
    return re.sub(r"//.*", "", path.read_text()) if path.is_file() else ""


def find_mismatch(header: str) -> str | None:
    """Return what the header says otherwise than the handler assumes, if anything."""
    if not re.search(r"API_MAJOR 0\b", header) or "XLA_FFI_Extension_Metadata = 1," not in header:
        return "this JAX has an unknown version of XLA's foreign function interface"
    for name, members in _STRUCTURES.items():
        pattern = members.replace("*", r"\*").replace(" ...", "(?:, .+)?")
        if not re.fullmatch(pattern, _list_members(header, name)):
            return f"this JAX has an unknown form of XLA_FFI_{name}"
    return None


def write_handler(width: int, scratch_bytes: int, own_axes: int) -> str:
    """Return `@handle`, which calls `@run_lanes` for each share of up to `width` lanes.

    Each thread has `scratch_bytes` for itself. The first result has `own_axes` after the lanes'.
    """
    [minor] = re.findall(r"#define XLA_FFI_API_MINOR (\d+)", read_header())
    sizes = {"width": width, "scratch_bytes": scratch_bytes, "own_axes": own_axes}
    return _HANDLER.substitute(sizes, minor=minor)


def _list_members(header: str, name: str) -> str:
    found = re.search(rf"struct XLA_FFI_{name} {{(.*?)}}", header, re.DOTALL)
    body = re.sub(r"_XLA_FFI_API_STRUCT_FIELD\((\w+)\)", r"*\1", found[1] if found else "")
    members = (" ".join(each.split()) for each in body.replace("XLA_FFI_", "").split(";")[:-1])
    return ", ".join(re.sub(r".*\* ?", "*", member) for member in members)
