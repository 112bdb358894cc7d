"""The time of day, and the clocks that say when a need next changes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.ops import computed_once

STEPS_TO_REST, STEPS_TO_HEAL, STEPS_TO_WEAKEN = 10, 25, 15


def daylight(day_length: Any, time: jax.Array) -> jax.Array:
    """Return the light, which begins at 0.8, rises to 1, and is 0 after seven tenths of a day."""
    length = jnp.int32(day_length)
    hour = jnp.float32(time % length) / jnp.float32(length) + 0.3
    return computed_once(1 - abs(jnp.cos(np.pi * hour)) ** 3)


def passes(clock: jax.Array, high: Any, low: float = -jnp.inf) -> tuple[jax.Array, jax.Array]:
    """Return a clock, set back to 0 if it has passed a limit, and which: 1 high, -1 low or 0."""
    side = jnp.int32(clock > jnp.float32(high)) - jnp.int32(clock < low)
    return jnp.where(side == 0, clock, 0), side
