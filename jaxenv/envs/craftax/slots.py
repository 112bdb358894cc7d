"""Creatures, arrows and plants each have a slot in a short array, which says if it is in use."""

import jax
import jax.numpy as jnp


def first(flags: jax.Array) -> jax.Array:
    """Return `flags` with only the first that is set."""
    slots = jnp.arange(len(flags), dtype=jnp.int32)
    return slots == jnp.where(flags, slots, len(flags)).min()
