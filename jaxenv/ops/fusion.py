"""Plain operations, written so that XLA compiles them well for a CPU."""

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.arrays import is_key, union
from jaxenv.core.platforms import by_platform

Tree = TypeVar("Tree")


def computed_once(tree: Tree) -> Tree:
    """Return a tree unchanged, with each array computed once and stored.

    On CPU, XLA copies cheap operations into every kernel that needs their result, however long
    the chain, and ignores `optimization_barrier` in doing so. An accelerator's kernels can have
    several outputs, so there this does nothing. Nor does it for keys and complex numbers.
    """
    return jax.tree.map(lambda leaf: _divided_by_one(leaf) if _is_divisible(leaf) else leaf, tree)


def _is_divisible(leaf: Any) -> bool:
    array = jnp.asarray(leaf)
    return not is_key(array) and (array.dtype.kind in "biuf" or array.dtype == jnp.bfloat16)


@jax.jit
def _divided_by_one(array: jax.Array) -> jax.Array:
    # XLA never copies a division. It does not see that this divisor is 1, but LLVM does, and so
    # the division costs nothing.
    def divided(array: jax.Array) -> jax.Array:
        number = array.astype(jnp.int32) if array.dtype == bool else array
        bits = lax.bitcast_convert_type(lax.stop_gradient(number), f"int{8 * number.itemsize}")
        return lax.div(number, ((bits | 1) & 1).astype(number.dtype)).astype(array.dtype)

    return by_platform(array, cpu=divided, default=lambda array: array)


def clipped(value: Any, low: Any, high: Any) -> jax.Array:
    """Return `jnp.clip(value, low, high)`, which on x86 spends most of its time on signed zeros.

    NaN stays NaN. A value that equals a bound passes as it is, with its derivative, and a bound of
    NaN is no bound.
    """
    value = jnp.where(value < low, low, value)
    return jnp.where(value > high, high, value)


def stacked_flags(flags: Sequence[jax.Array]) -> jax.Array:
    """Return `jnp.stack(flags, axis=-1)` for up to 8 arrays of bools.

    A CPU is slow along so short an axis. So there they are first computed as the bits of a byte.
    """

    def through_bytes(flags: Sequence[jax.Array]) -> jax.Array:
        octets = computed_once(union(flag.astype(jnp.uint8) << i for i, flag in enumerate(flags)))
        places = lax.broadcasted_iota(jnp.uint8, (*octets.shape, len(flags)), octets.ndim)
        return octets[..., None] >> places & 1 == 1

    return by_platform(flags, cpu=through_bytes, default=lambda flags: jnp.stack(flags, axis=-1))
