"""Uniform whole numbers for level generators."""

from typing import Any

import jax
import jax.numpy as jnp


class Dice:
    """`count` rolls at one hash each, a quarter of what `jax.random.randint` costs."""

    def __init__(self, key: jax.Array, count: int) -> None:
        self._words = iter(jax.random.bits(key, (count,), jnp.uint32))

    def roll(self, start: Any, stop: Any) -> jax.Array:
        """Return a number from `start` up to, but not including, `stop`."""
        return start + (next(self._words) % jnp.uint32(stop - start)).astype(jnp.int32)

    def roll_except(self, taken: Any, stop: Any) -> jax.Array:
        """Return a number below `stop` that is not `taken`."""
        number = self.roll(0, stop - 1)
        return number + jnp.int32(number >= taken)
