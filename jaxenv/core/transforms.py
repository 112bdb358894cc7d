"""Branches, loops and errors that keep their meaning and their speed under JAX's transformations.

In order: the types of values under `shard_map`, choices by platform, loops, errors at run time, and
gradients.
"""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import Jaxpr, Primitive, jaxprs_in_params
from jax.interpreters import ad, batching, mlir

from jaxenv.core.compiling import Program, trace_program
from jaxenv.core.tree import is_key, is_traced, select, strip_weak_types
from jaxenv.core.types import PyTree

Result = TypeVar("Result")
Tree = TypeVar("Tree")

# Steps per pass, by the longest step that they suit. Powers of two seldom leave steps over, which
# would be compiled apart.
_STEPS_PER_PASS = {110: 8, 1_200: 4, 7_000: 2}
_STEPS_PER_PASS_IN_LONG_RUNS = {1_200: 8, 7_000: 2}
_LONG_LOOP = 10_000
_STEPS_BETWEEN_TESTS = 8

# Simple operations in one hash of a key, and the primitives that stand for a hash.
HASH_COST = 120
HASHES = {"random_bits", "random_split", "random_fold_in", "threefry2x32"}


def varying_axes(value: Any) -> frozenset[Any]:
    """Return the axes of a `shard_map` along which `value` may differ."""
    return jax.typeof(value).manual_axis_type.varying


def mark_varying(tree: Tree, inputs: PyTree) -> Tree:
    """Return `tree` marked as differing between devices wherever any of `inputs` does.

    Inside a `shard_map`, a loop's carry must have that type from its start. Elsewhere this does
    nothing. If no input differs yet, a later one will, so then it marks every axis.
    """
    manual = jax.sharding.get_abstract_mesh().manual_axes
    if not manual:
        return tree

    axes = frozenset().union(*map(varying_axes, jax.tree.leaves(inputs))) or frozenset(manual)
    return jax.tree.map(
        lambda leaf: jax.lax.pcast(leaf, tuple(sorted(axes - varying_axes(leaf))), to="varying"),
        tree,
    )


def vary_alike(tree: Tree) -> Tree:
    """Return `tree` with each leaf marked as differing between devices wherever any does."""
    return mark_varying(tree, tree) if any(map(varying_axes, jax.tree.leaves(tree))) else tree


def by_platform(
    *arguments: Any,
    default: Callable[..., Result],
    cpu: Callable[..., Result] | None = None,
    gpu: Callable[..., Result] | None = None,
    tpu: Callable[..., Result] | None = None,
) -> Result:
    """Return the result of the function for the device that the program is compiled for.

    That need not be JAX's default device, so all the functions are traced. The compiler sees one.
    """
    given = {"cpu": cpu, "cuda": gpu, "rocm": gpu, "tpu": tpu}
    special = {name: each for name, each in given.items() if each not in (None, default)}
    if not special:
        return default(*arguments)
    return lax.platform_dependent(*arguments, default=default, **special)


def computed_once(tree: Tree) -> Tree:
    """Return a tree unchanged, with each array computed once and stored.

    On CPU, XLA copies cheap operations into every kernel that needs their result, however long
    the chain, and ignores `optimization_barrier` in doing so. An accelerator's kernels can have
    several outputs, so there this does nothing. Nor does it for keys and complex numbers.
    """
    return jax.tree.map(lambda leaf: _divide_by_one(leaf) if _is_divisible(leaf) else leaf, tree)


def _is_divisible(leaf: Any) -> bool:
    array = jnp.asarray(leaf)
    return not is_key(array) and (array.dtype.kind in "biuf" or array.dtype == jnp.bfloat16)


@jax.jit
def _divide_by_one(array: jax.Array) -> jax.Array:
    # XLA never copies a division. It does not see that this divisor is 1, but LLVM does, and so
    # the division costs nothing.
    def divide(array: jax.Array) -> jax.Array:
        number = array.astype(jnp.int32) if array.dtype == bool else array
        bits = lax.bitcast_convert_type(lax.stop_gradient(number), f"int{8 * number.itemsize}")
        return lax.div(number, ((bits | 1) & 1).astype(number.dtype)).astype(array.dtype)

    return by_platform(array, cpu=divide, default=lambda array: array)


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: PyTree,
    inputs: PyTree,
    *,
    unroll: int | None = None,
    reverse: bool = False,
    runs_long: bool = False,
) -> tuple[Any, Any]:
    """Return what `lax.scan` does. Without `unroll`, small steps share passes on accelerators.

    An accelerator launches kernels for each pass of a loop: to count it, to slice each input and to
    write each output. Steps that share a pass share those, but the compiler has more to do. A
    program that `runs_long` repays more of that.
    """
    if unroll or _is_debugging():
        return lax.scan(step, carry, inputs, reverse=reverse, unroll=unroll or 1)
    traced_once = jax.jit(step)
    plain = functools.partial(lax.scan, traced_once, reverse=reverse)
    program = jax.make_jaxpr(plain)(carry, inputs).jaxpr
    length = _count_instructions(program)
    sizes = _STEPS_PER_PASS_IN_LONG_RUNS if runs_long else _STEPS_PER_PASS
    unroll = max((n for longest, n in sizes.items() if length <= longest), default=1)
    # `vmap` refuses most effects inside a choice of platform.
    if program.effects or unroll == 1 or _has_a_long_loop(program):
        return plain(carry, inputs)
    return by_platform(carry, inputs, cpu=plain, default=functools.partial(plain, unroll=unroll))


def repeat_while(
    condition: Callable[[Any], jax.Array], step: Callable[[Any], Any], carry: PyTree
) -> Any:
    """Return what `lax.while_loop` does, for a `step` that may harmlessly run a few times more.

    A GPU's host waits for the outcome of each test, so there it makes few.
    """
    if _is_debugging():
        return lax.while_loop(condition, step, carry)
    traced_once = jax.jit(step)
    plain = functools.partial(lax.while_loop, condition, traced_once)
    if jax.make_jaxpr(traced_once)(carry).effects:
        return plain(carry)

    def step_several_times(carry: PyTree) -> Any:
        return lax.fori_loop(0, _STEPS_BETWEEN_TESTS, lambda _, carry: traced_once(carry), carry)

    return by_platform(
        carry, default=plain, gpu=functools.partial(lax.while_loop, condition, step_several_times)
    )


def _is_debugging() -> bool:
    return bool(jax.config.jax_disable_jit)  # type: ignore[attr-defined]


def _has_a_long_loop(program: Jaxpr, depth: int = 0) -> bool:
    """Whether a step of the scan `program` loops so much that the cost of its own pass is lost."""
    for equation in program.eqns:
        is_loop = equation.primitive.name == "scan"
        for part in jaxprs_in_params(equation.params):
            if (
                is_loop
                and depth
                and equation.params["length"] * _count_instructions(part) > _LONG_LOOP
            ):
                return True
            if _has_a_long_loop(part, depth + is_loop):
                return True
    return False


def _count_instructions(program: Jaxpr) -> int:
    """Estimate the number of instructions that the compiler will be given."""
    total = 0
    for equation in program.eqns:
        parts = [_count_instructions(part) for part in jaxprs_in_params(equation.params)]
        if equation.primitive.name in HASHES:
            total += HASH_COST
        elif equation.primitive.name == "jaxenv_program":  # Physics, which lowers to thousands.
            total += _LONG_LOOP
        elif equation.params.get("branches_platforms"):
            total += max(parts)
        else:
            total += sum(parts) or 1
    return total


@jax.custom_batching.custom_vmap
def largest_under_vmap(count: jax.Array) -> jax.Array:
    """Return `count` or, under `vmap`, the largest of all the counts that are mapped over.

    A loop or a branch on the result then stays one loop or branch for all lanes. On a mapped count,
    JAX would run every branch and select, and `checkify` could not enter the loop.
    """
    return count


@largest_under_vmap.def_vmap
def _largest(size: int, is_mapped: list[bool], counts: jax.Array) -> tuple[jax.Array, bool]:
    return largest_under_vmap(counts.max()), False


def error_if(array: Any, is_bad: Any, error: Callable[[Any], Exception]) -> Any:
    """Return `array`, or raise the `error` of a part of it that `is_bad`.

    A program calls the host only when it raises. The call is an effect, so the compiler keeps it
    even if nothing uses `array`; an exception in a pure callback has no defined result.
    """
    if not isinstance(is_bad, jax.core.Tracer):
        if np.any(is_bad):
            raise error(np.asarray(array)[np.asarray(is_bad)][0])
        return array

    def fail(value: Any) -> None:
        raise error(np.asarray(value)[()])

    values = jax.lax.stop_gradient(array)
    values = values.astype(jnp.int32) if values.dtype == bool else values
    lowest = -np.inf if jnp.issubdtype(values.dtype, jnp.floating) else jnp.iinfo(values.dtype).min
    # One value stands for all the lanes, so that under `vmap` the branch stays a branch.
    culprit = largest_under_vmap(jnp.max(values, initial=lowest, where=is_bad))
    has_failed = largest_under_vmap(is_bad.any())
    jax.lax.cond(has_failed, lambda: jax.debug.callback(fail, culprit), lambda: None)
    return array


def safe_where(discard: Any, instead: Tree, function: Callable[..., Tree], *arguments: Any) -> Tree:
    """Return `instead` if `discard`, and else `function(*arguments)`, with safe gradients.

    In reverse mode, `where` sends a zero back into the side that it did not choose, and zero times
    an infinite slope is NaN. `lax.cond` guards against that, but under `vmap` it gives each lane a
    copy of all that its branches read. This guards only what is differentiated, and only then.
    """
    if not isinstance(discard, jax.core.Tracer):
        return strip_weak_types(instead) if discard else function(*arguments)
    if varying_axes(discard):
        arguments = mark_varying(arguments, discard)
    return _select_or_run(discard, instead, trace_program(lambda: function(*arguments)))


@jax.custom_jvp
def _select_or_run(discard: jax.Array, instead: Tree, program: Program) -> Tree:
    return select(discard, instead, program())


@functools.partial(_select_or_run.defjvp, symbolic_zeros=True)
def _select_or_run_jvp(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    discard, values = primals[0], jax.tree.leaves(primals[1:])
    structure: Any = jax.tree.structure(primals[1:])
    leaf_tangents = structure.flatten_up_to(tangents[1:])
    nonzero = {
        i: each for i, each in enumerate(leaf_tangents) if not isinstance(each, SymbolicZero)
    }
    first_captured = len(jax.tree.leaves(primals[1]))

    def guard(index: int, value: jax.Array) -> jax.Array:
        # A guard would change the type of a value that all the devices of a `shard_map` share.
        if index < first_captured or varying_axes(discard) - varying_axes(value):
            return value
        return select(discard, jax.lax.stop_gradient(value), value)

    def evaluate(perturbed: dict[int, jax.Array]) -> Any:
        leaves = [
            guard(i, perturbed[i]) if i in perturbed else value for i, value in enumerate(values)
        ]
        instead, program = structure.unflatten(leaves)
        return select(discard, instead, program())

    return jax.jvp(evaluate, ({i: values[i] for i in nonzero},), (nonzero,))


def forbid_reverse_mode(tree: Tree, message: str) -> Tree:
    """Return `tree`, but raise `TypeError(message)` if a gradient is sent back through it."""

    @jax.custom_jvp
    def identity(array: jax.Array) -> jax.Array:
        return array

    identity.defjvps(lambda tangent, *_: _forward_only.bind(tangent, message=message))
    return jax.tree.map(lambda leaf: identity(leaf) if is_traced(leaf) else leaf, tree)


def _refuse_transpose(cotangent: Any, operand: Any, *, message: str) -> NoReturn:
    raise TypeError(message)


# An identity that has no transpose. `custom_vjp` would take forward mode away too.
_forward_only = Primitive("jaxenv_forward_only")
_forward_only.def_impl(lambda array, message: array)
_forward_only.def_abstract_eval(lambda array, message: array)
mlir.register_lowering(_forward_only, lambda context, array, message: [array])
batching.defvectorized(_forward_only)
ad.deflinear2(_forward_only, _refuse_transpose)
