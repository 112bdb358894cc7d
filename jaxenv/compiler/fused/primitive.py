"""A function of one lane as one operation of JAX's, which `vmap` gives axes of lanes.

Only once the device is known does it become our function, or else JAX's own operations.
"""

import itertools
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive, jaxpr_as_fun, jaxprs_in_params
from jax.extend.mlir import ir
from jax.interpreters import batching, mlir, partial_eval

from jaxenv.compiler import linking
from jaxenv.compiler.fused.module import compile_function
from jaxenv.compiler.fused.reading import UnsupportedError, read
from jaxenv.compiler.fused.writing import OPERATIONS
from jaxenv.compiler.lanes import add_axis, without_varying_types
from jaxenv.core.transforms import vary_alike
from jaxenv.core.tree import is_traced

# An argument has all the axes of `lanes` before its own, or none. A result has them all.
_fused = Primitive("jaxenv_fused")
_fused.multiple_results = True

_NO_MESH = jax.sharding.AbstractMesh((), ())
_TARGETS: weakref.WeakKeyDictionary[Any, dict[Any, Any]] = weakref.WeakKeyDictionary()


def call(jitted: Any, *arguments: Any) -> Any:
    """Return `jitted(*arguments)`, with no derivative. Call it within `jit`."""
    types = jax.tree.map(lambda leaf: _describe_plainly(jax.typeof(leaf)), arguments)
    with jax.sharding.use_abstract_mesh(_NO_MESH):
        traced = jitted.trace(*types)
    leaves, whole = jax.tree.leaves(arguments), traced.jaxpr
    closes_over_tracers = is_traced(whole.consts) or len(whole.in_avals) != len(leaves)
    if whole.effects or closes_over_tracers:
        return jitted(*arguments)
    # An argument that it took needlessly could not be updated in place by others.
    jaxpr, are_read = partial_eval.dce_jaxpr(whole.jaxpr, [True] * len(whole.out_avals))
    function = ClosedJaxpr(jaxpr, whole.consts)
    if not (used := list(itertools.compress(leaves, are_read))):
        return jitted(*arguments)
    results = _fused.bind(*vary_alike(used), function=function, lanes=(), name=jitted.__name__)
    return jax.tree.unflatten(jax.tree.structure(traced.out_info), results)


def list_arguments(program: Jaxpr) -> list[Any]:
    """Return the types of all that fused functions read for the results of a traced program."""

    def walk(program: Jaxpr) -> Iterator[Any]:
        for equation in program.eqns:
            if equation.primitive is _fused:
                yield from (each.aval for each in equation.invars)
            else:
                yield from itertools.chain(*map(walk, jaxprs_in_params(equation.params)))

    return list(walk(partial_eval.dce_jaxpr(program, [True] * len(program.outvars))[0]))


def _describe_plainly(kind: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(kind.shape, kind.dtype, weak_type=kind.weak_type)


def _find_mapped(arguments: Sequence[Any], function: ClosedJaxpr) -> tuple[bool, ...]:
    return tuple(x.ndim > own.ndim for x, own in zip(arguments, function.in_avals, strict=True))


@_fused.def_abstract_eval
def _describe(*arguments: Any, function: ClosedJaxpr, lanes: tuple[int, ...], name: str) -> Any:
    _, like = max(
        zip(_find_mapped(arguments, function), arguments, strict=True), key=lambda x: x[0]
    )
    sharding = like.sharding.update(spec=jax.P(*like.sharding.spec[: len(lanes)]))
    return [
        like.update(
            shape=(*lanes, *x.shape), dtype=x.dtype, weak_type=x.weak_type, sharding=sharding
        )
        for x in function.out_avals
    ]


def _batch(
    arguments: Sequence[Any], axes: Sequence[Any], function: ClosedJaxpr, lanes: Any, name: str
) -> tuple[Any, list[int]]:
    spread, lanes = add_axis(arguments, axes, [own.ndim for own in function.in_avals])
    results = _fused.bind(*spread, function=function, lanes=lanes, name=name)
    return results, [0] * len(results)


def _lower_plainly(
    context: Any, *arguments: Any, function: ClosedJaxpr, lanes: Any, name: str
) -> Any:
    axes = [0 if is_mapped else None for is_mapped in _find_mapped(context.avals_in, function)]
    plain: Callable[..., Any] = jaxpr_as_fun(function)
    for _ in lanes:
        plain = jax.vmap(plain, axes)
    return mlir.lower_fun(plain)(without_varying_types(context), *arguments)


def _lower_for_cpu(context: Any, *arguments: Any, **options: Any) -> Any:
    target = None
    # An export must run with JAX alone.
    if not (context.module_context.lowering_parameters.for_export or linking.find_obstacle()):
        function = options["function"]
        are_mapped = _find_mapped(context.avals_in, function)
        known = _TARGETS.setdefault(function, {})
        if are_mapped not in known:
            known[are_mapped] = _compile(function, are_mapped, options["name"])
        target = known[are_mapped]
    if target is None:
        return _lower_plainly(context, *arguments, **options)
    return jax.ffi.ffi_lowering(target[0], operand_output_aliases=target[1])(context, *arguments)


def _compile(
    function: ClosedJaxpr, are_mapped: tuple[bool, ...], name: str
) -> tuple[str, dict[int, int]] | None:
    """Return the name by which XLA calls the function, and its aliases, if it can be compiled."""
    with jax.sharding.use_abstract_mesh(_NO_MESH):
        # Any other way of lowering may turn large constants into more arguments.
        export = jax.export.export(
            jax.jit(jaxpr_as_fun(function), keep_unused=True), platforms=["cpu"]
        )
        exported = export(*map(_describe_plainly, function.in_avals))
    stablehlo = ir.Module.parse(exported.mlir_module(), mlir.make_ir_context())
    functions = ir.SymbolTable(stablehlo.operation)
    try:
        return compile_function(read(functions["main"], functions, OPERATIONS), are_mapped)
    except UnsupportedError as error:
        message = f"{name} runs as plain JAX code, since ops.fused cannot compile {error}"
        warnings.warn(message, stacklevel=1)
        return None


batching.primitive_batchers[_fused] = _batch
mlir.register_lowering(_fused, _lower_plainly)
mlir.register_lowering(_fused, _lower_for_cpu, platform="cpu")
