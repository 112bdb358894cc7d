"""Sets of cells as one uint32 for each row, in which bit x stands for column x.

Whole rows then move in one shift, so a search crosses a maze in a few operations a step.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.core.arrays import varying_like

Cells: TypeAlias = jax.Array

LARGEST = 32


def packed(grid: jax.Array) -> Cells:
    bits = jnp.uint32(1) << lax.broadcasted_iota(jnp.uint32, grid.shape, 1)
    return jnp.where(grid, bits, 0).sum(axis=1, dtype=jnp.uint32)


def unpacked(cells: Cells) -> jax.Array:
    return cells[:, None] >> jnp.arange(len(cells), dtype=jnp.uint32)[None] & 1 == 1


def only(place: Any, size: int) -> Cells:
    """Return the cell at an `(x, y)`, or none if that is off the grid."""
    x, y = jnp.asarray(place, jnp.int32)
    return jnp.where(lax.iota(jnp.int32, size) == y, jnp.uint32(1) << x.astype(jnp.uint32), 0)


def moved(cells: Cells, direction: int) -> Cells:
    """Return the cells one step east, south, west or north."""
    if direction % 2 == 0:
        return cells >> 1 if direction else cells << 1
    before = 1 if direction == 1 else -1
    return lax.pad(cells, jnp.uint32(0), [(before, -before, 0)])


def beside(cells: Cells) -> Cells:
    return moved(cells, 0) | moved(cells, 1) | moved(cells, 2) | moved(cells, 3)


def count(cells: Cells) -> jax.Array:
    return lax.population_count(cells).sum(dtype=jnp.int32)


def place_of(cells: Cells, rank: jax.Array) -> jax.Array:
    """Return the `(x, y)` of the cell that has `rank` others before it, row by row."""

    def first_past(counts: jax.Array, rank: jax.Array) -> tuple[jax.Array, jax.Array]:
        is_before = jnp.cumsum(counts, dtype=jnp.int32) <= rank
        passed = jnp.where(is_before, counts, 0).sum(dtype=jnp.int32)
        return is_before.sum(dtype=jnp.int32), rank - passed

    numbers = lax.iota(jnp.int32, len(cells))
    y, rank = first_past(lax.population_count(cells).astype(jnp.int32), rank)
    row = jnp.where(numbers == y, cells, 0).sum(dtype=jnp.uint32)
    x, _ = first_past((row >> numbers.astype(jnp.uint32) & 1).astype(jnp.int32), rank)
    return jnp.stack([x, y])


def spread(cells: Cells, step: Callable[[Cells], Cells], inputs: Any) -> tuple[Cells, jax.Array]:
    """Add `step(cells)` until that adds nothing. Return them, and how many steps added some.

    `inputs` are the arrays that `step` reads.
    """

    def grow(carry: tuple[Cells, jax.Array, jax.Array]) -> tuple[Cells, jax.Array, jax.Array]:
        cells, steps, _ = carry
        grown = cells | step(cells)
        return grown, steps + 1, (grown != cells).any()

    start = varying_like((cells, jnp.int32(-1), jnp.bool_(True)), (cells, inputs))
    return lax.while_loop(lambda carry: carry[2], grow, start)[:2]
