"""A whole loop over a few lanes as one function, with the lanes side by side in its vectors.

On a CPU, XLA calls a kernel for each few operations, and with few lanes the calls cost more than
the work. The loop is replaced only once it has been lowered. So every transformation of JAX's sees
plain code, unused results are gone, and the sizes under `vmap` are known.
"""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func
from jax.interpreters import ad, batching, mlir

from jaxenv.compiler import linking
from jaxenv.compiler.fused import reading
from jaxenv.compiler.fused.module import compile_function
from jaxenv.compiler.fused.writing import OPERATIONS

Result = TypeVar("Result")

_MOST_NUMBERS = 2048
_MOST_OPERATIONS = 8000
# XLA has vector code for these three, where we call the C library for each number.
_ALLOWED = OPERATIONS - {"exponential", "log", "tanh"} | {"call", "return"}
# These hand on the arrays that have a row for each pass.
_OF_ANY_SIZE = {"call", "case", "dynamic_update_slice", "while"}
_IS_JUDGED = "jaxenv.is_judged"

# An identity, which marks the call that made its operand.
_mark = Primitive("jaxenv_small_loop")


def fuse_if_small(function: Callable[[], Result], passes: int) -> Result:
    """Return `function()`, which a CPU runs whole if each of its loop's `passes` does little."""

    @jax.jit
    def small_loop() -> Result:
        return function()

    return jax.tree.map(functools.partial(_mark.bind, passes=passes), small_loop())


def _lower_for_cpu(context: Any, array: Any, passes: int) -> list[Any]:
    functions, call = context.module_context.symbol_table, array.owner
    # A result that was merely handed on has come from somewhere else.
    is_call = getattr(call, "name", None) == "func.call"
    name = call.attributes["callee"].value if is_call else ""
    if name.startswith("small_loop") and _IS_JUDGED not in (function := functions[name]).attributes:
        function.attributes[_IS_JUDGED] = ir.UnitAttr.get()
        if _may_fuse(context.module_context) and _is_small(function, functions, passes):
            with contextlib.suppress(reading.UnsupportedError):
                _replace_body(context, function, reading.read(function, functions, OPERATIONS))
    return [array]


def _may_fuse(module: Any) -> bool:
    return not (
        module.lowering_parameters.for_export  # An export must run with JAX alone.
        or getattr(module.axis_context, "num_devices", 1) > 1
        or jax.config.values["jax_disable_most_optimizations"]
        or linking.find_obstacle()
    )


def _is_small(function: Any, functions: Any, passes: int) -> bool:
    pending = [(each, _MOST_NUMBERS * passes) for each in _list_operations(function)]
    for _ in range(_MOST_OPERATIONS):
        if not pending:
            return True
        operation, most = pending.pop()
        name = operation.name.partition(".")[2]
        if name not in _ALLOWED:
            return False
        sizes = (math.prod(each.type.shape) for each in operation.results)
        if name not in _OF_ANY_SIZE and any(size > most for size in sizes):
            return False
        owner = functions[operation.attributes["callee"].value] if name == "call" else operation
        most = _MOST_NUMBERS if name == "while" else most
        pending += ((each, most) for each in _list_operations(owner))
    return False


def _list_operations(owner: Any) -> list[Any]:
    return [each.operation for region in owner.regions for block in region for each in block]


def _replace_body(context: Any, function: Any, body: reading.Region) -> None:
    target, _ = compile_function(body, are_mapped=[False] * len(body.arguments))
    [block] = function.regions[0]
    for operation in reversed(_list_operations(function)):
        operation.erase()
    arguments, results = (
        [jax.core.ShapedArray(each.shape, each.dtype) for each in values]
        for values in (body.arguments, body.results)
    )
    with ir.InsertionPoint(block):
        typed = context.replace(avals_in=arguments, avals_out=results)
        values: Any = jax.ffi.ffi_lowering(target)(typed, *block.arguments)
        func.ReturnOp(values)


_mark.def_impl(lambda array, passes: array)
_mark.def_abstract_eval(lambda array, passes: array)
batching.defvectorized(_mark)
ad.defjvp(_mark, lambda tangent, array, passes: tangent)
mlir.register_lowering(_mark, lambda context, array, passes: [array])
mlir.register_lowering(_mark, _lower_for_cpu, platform="cpu", cacheable=False)
