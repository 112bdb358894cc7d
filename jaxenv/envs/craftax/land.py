"""The random numbers from which land is made, and the choice of each cell's block."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.ops import computed_once


class Seeds(NamedTuple):
    """Uniform numbers: for each point of some lattices, for each cell, and to pick a few cells."""

    turns: tuple[jax.Array, ...]
    rolls: jax.Array
    picks: jax.Array

    @classmethod
    def draw(
        cls, key: jax.Array, lattices: Sequence[tuple[int, int]], side: int, picks: int
    ) -> "Seeds":
        ends = np.cumsum([math.prod(shape) for shape in lattices])
        few_key, many_key = jax.random.split(key)
        *turns, shares = jnp.split(computed_once(_uniform(few_key, ends[-1] + picks)), ends)
        rolls = computed_once(_uniform(many_key, side, side))
        return cls(tuple(map(jnp.reshape, turns, lattices)), rolls, shares)


def first_that_holds(*cases: tuple[jax.Array, Any], otherwise: Any) -> jax.Array:
    blocks = jnp.int32(otherwise)
    for holds, block in reversed(cases):
        blocks = jnp.where(holds, block, blocks)
    return blocks


def _uniform(key: jax.Array, *shape: int) -> jax.Array:
    return jax.random.uniform(key, shape, jnp.float32)
