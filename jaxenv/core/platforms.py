"""Writing one computation in the way that suits each kind of device."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.arrays import is_key

Result = TypeVar("Result")
Tree = TypeVar("Tree")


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
