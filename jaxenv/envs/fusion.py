"""Keeping XLA from computing a shared value again for each array that depends on it."""

from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import lax

Tree = TypeVar("Tree")


def once(tree: Tree) -> Tree:
    """Return a tree of integers or bools unchanged, with each computed once and stored.

    On CPU, XLA copies cheap operations into every kernel that needs their result, however long
    the chain, and ignores `optimization_barrier` in doing so. It never copies a division. It
    does not see that this divisor is 1, but LLVM does, and so the division costs nothing.
    """

    def divided(leaf: jax.Array) -> jax.Array:
        number = leaf.astype(jnp.int32) if leaf.dtype == bool else leaf
        return lax.div(number, (number | 1) & 1).astype(leaf.dtype)

    return jax.tree.map(divided, tree)
