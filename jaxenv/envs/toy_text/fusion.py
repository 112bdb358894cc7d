"""Keeping a random draw from being computed again for each output that depends on it."""

import jax
import jax.numpy as jnp


def computed_once(number: jax.Array) -> jax.Array:
    """Return a whole `number` from 0 to 1,000 unchanged, and have XLA store it.

    On CPU, XLA copies integer arithmetic, a whole hash included, into the kernel of every output,
    even across an optimization barrier. It does not copy a square root, which still vectorises.
    """
    # Aiming between two whole numbers leaves room for an inexact root.
    return jnp.sqrt(jnp.float32(number * number + number) + 0.25).astype(jnp.int32)
