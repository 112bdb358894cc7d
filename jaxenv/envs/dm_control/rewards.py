"""The shapes that the suite's rewards are made of. Each is 1 at best, and 0 at worst."""

from typing import Any

import jax
import jax.numpy as jnp


def bell(miss: jax.Array, margin: Any) -> jax.Array:
    """Return 1 for a miss of zero or less, and then a Gaussian that is 0.1 at the margin."""
    return 0.1 ** jnp.square(jnp.maximum(miss, 0) / margin)


def long_tail(miss: jax.Array, margin: Any) -> jax.Array:
    """Like `bell`, but far from the goal it falls only as one over the miss squared."""
    return 1 / (1 + 9 * jnp.square(jnp.maximum(miss, 0) / margin))


def ramp(value: jax.Array, goal: Any) -> jax.Array:
    """Return the share of a goal that is reached. A goal of zero always is."""
    return jnp.where(goal > 0, jnp.clip(value / jnp.where(goal > 0, goal, 1), 0, 1), 1)


def small_control(action: jax.Array) -> jax.Array:
    """Return a factor that falls to 0.8 as the controls saturate."""
    return (4 + jnp.where(abs(action) < 1, 1 - action**2, 0).mean()) / 5


def indicate(condition: jax.Array) -> jax.Array:
    return condition.astype(float)
