"""Perlin's gradient noise, which gives the land its shapes."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.ops import computed_once, sin_cos


@functools.partial(jax.jit, static_argnums=1)
def perlin(turns: jax.Array, side: int) -> jax.Array:
    """Return a smooth height for each cell, scaled so that the lowest is 0 and the highest is 1.

    A lattice spans the map, and each of its points has a slope whose direction is in `turns`.
    A cell blends the slopes of the four points around it: first along the rows of the lattice, and
    then between them, which leaves four products a cell.
    """
    across, down = computed_once(jnp.stack(sin_cos(2 * np.pi * turns)))
    offset, blend = (part[None, None, :] for part in _between(turns.shape[1], side))
    left, right = np.s_[:, :-1, None], np.s_[:, 1:, None]
    height = across[left] * (offset * (1 - blend)) + across[right] * ((offset - 1) * blend)
    slope = down[left] * (1 - blend) + down[right] * blend
    height, slope = computed_once(jnp.stack([height, slope])).reshape(2, -1, side)

    offset, blend = (part[None, :, None] for part in _between(turns.shape[0], side))
    above, below = np.s_[:-1, None, :], np.s_[1:, None, :]
    heights = (height[above] + slope[above] * offset) * (1 - blend)
    heights += (height[below] + slope[below] * (offset - 1)) * blend
    heights = computed_once(heights.reshape(side, side))
    lowest, highest = heights.min(axis=0).min(), heights.max(axis=0).max()
    return (heights - lowest) * (1 / (highest - lowest))


def _between(points: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each cell lies from one lattice point to the next, and that one's weight."""
    offset = np.linspace(0, 1, side // (points - 1), endpoint=False, dtype=np.float32)
    return offset, offset**3 * (offset * (6 * offset - 15) + 10)
