"""Loops over time, arranged for the device that they are compiled for.

An accelerator launches kernels for each pass of a loop: to count it, to slice each input and to
write each output. Steps that share a pass share those, but the compiler has more to do.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.extend.core import Jaxpr, jaxprs_in_params

from jaxenv.core.platforms import by_platform

# Steps a pass, by the longest step that they suit. Powers of two seldom leave steps over, which
# would be compiled apart.
_STEPS_A_PASS = {110: 8, 1_200: 4, 7_000: 2}
_LONG_LOOP = 10_000
_STEPS_BETWEEN_TESTS = 8

# Simple operations in one hash of a key, and the primitives that stand for a hash.
HASH_COST = 120
HASHES = {"random_bits", "random_split", "random_fold_in", "threefry2x32"}


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    inputs: Any,
    *,
    unroll: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Return what `lax.scan` does. Without `unroll`, small steps share passes on accelerators."""
    if unroll or _is_debugging():
        return lax.scan(step, carry, inputs, reverse=reverse, unroll=unroll or 1)
    traced_once = jax.jit(step)
    plain = functools.partial(lax.scan, traced_once, reverse=reverse)
    program = jax.make_jaxpr(plain)(carry, inputs).jaxpr
    length = _length(program)
    unroll = max((n for longest, n in _STEPS_A_PASS.items() if length <= longest), default=1)
    # `vmap` refuses most effects inside a choice of platform.
    if program.effects or unroll == 1 or _has_a_long_loop(program):
        return plain(carry, inputs)
    return by_platform(carry, inputs, cpu=plain, default=functools.partial(plain, unroll=unroll))


def repeat_while(
    running: Callable[[Any], jax.Array], step: Callable[[Any], Any], carry: Any
) -> Any:
    """Return what `lax.while_loop` does, for a `step` that may harmlessly run a few times more.

    A GPU's host waits for the outcome of each test, so there it makes few.
    """
    if _is_debugging():
        return lax.while_loop(running, step, carry)
    traced_once = jax.jit(step)
    plain = functools.partial(lax.while_loop, running, traced_once)
    if jax.make_jaxpr(traced_once)(carry).effects:
        return plain(carry)

    def several(carry: Any) -> Any:
        return lax.fori_loop(0, _STEPS_BETWEEN_TESTS, lambda _, carry: traced_once(carry), carry)

    return by_platform(
        carry, default=plain, gpu=functools.partial(lax.while_loop, running, several)
    )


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


def _is_debugging() -> bool:
    return bool(jax.config.jax_disable_jit)  # type: ignore[attr-defined]


def _has_a_long_loop(program: Jaxpr, depth: int = 0) -> bool:
    """Whether a step of the scan `program` loops so much that the cost of its own pass is lost."""
    for equation in program.eqns:
        is_loop = equation.primitive.name == "scan"
        for part in jaxprs_in_params(equation.params):
            if is_loop and depth and equation.params["length"] * _length(part) > _LONG_LOOP:
                return True
            if _has_a_long_loop(part, depth + is_loop):
                return True
    return False


def _length(program: Jaxpr) -> int:
    """Estimate the number of instructions that the compiler will be given."""
    total = 0
    for equation in program.eqns:
        parts = [_length(part) for part in jaxprs_in_params(equation.params)]
        if equation.primitive.name in HASHES:
            total += HASH_COST
        elif equation.params.get("branches_platforms"):
            total += max(parts)
        else:
            total += sum(parts) or 1
    return total
