"""Two plain operations, written so that XLA compiles them well for a CPU."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.platforms import by_platform

Tree = TypeVar("Tree")


def once(tree: Tree) -> Tree:
    """Return a tree unchanged, with each array computed once and stored.

    On CPU, XLA copies cheap operations into every kernel that needs their result, however long
    the chain, and ignores `optimization_barrier` in doing so. It never copies a division. It
    does not see that this divisor is 1, but LLVM does, and so the division costs nothing.
    An accelerator's kernels can have several outputs, so there this does nothing.
    """
    return jax.tree.map(_once, tree)


@jax.jit
def _once(array: jax.Array) -> jax.Array:
    def divided(array: jax.Array) -> jax.Array:
        number = array.astype(jnp.int32) if array.dtype == bool else array
        bits = lax.bitcast_convert_type(lax.stop_gradient(number), f"int{8 * number.itemsize}")
        return lax.div(number, ((bits | 1) & 1).astype(number.dtype)).astype(array.dtype)

    return by_platform(array, cpu=divided, default=lambda array: array)


def clipped(value: jax.Array, low: Any, high: Any) -> jax.Array:
    """Return `jnp.clip(value, low, high)`, which on x86 spends most of its time on signed zeros."""
    value = jnp.where(value < low, low, value)
    return jnp.where(value > high, high, value)
