"""The square in front of the agent, with what walls and shut doors hide left out.

A row of the view is one word, with a bit for each column, so light crosses it in a few shifts.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.envs.grid.world import WALL, Block, Cell, Pose

WIDEST = 31


class Patch(NamedTuple):
    """The part of a block that is in view: a bit for each column from the left, and each depth."""

    cell: Cell
    columns: jax.Array
    depths: jax.Array


def patches(blocks: Sequence[Block], pose: Pose, size: int) -> list[Patch]:
    def span(one_end: jax.Array, other_end: jax.Array) -> jax.Array:
        start = jnp.clip(jnp.minimum(one_end, other_end), 0, size)
        stop = jnp.clip(jnp.maximum(one_end, other_end) + 1, 0, size)
        return ((1 << stop) - (1 << start)).astype(_word(size))

    def patch(block: Block) -> Patch:
        right, ahead = pose.relative(block.x, block.y)
        far_right, far_ahead = pose.relative(block.x + block.width - 1, block.y + block.height - 1)
        columns = span(right + size // 2, far_right + size // 2)
        return Patch(block.cell, columns, span(ahead, far_ahead))

    return [patch(block) for block in blocks]


def visible_rows(patches: Sequence[Patch], size: int) -> jax.Array:
    """Return the columns that can be seen at each depth.

    Light runs sideways along clear cells, and from each of those to the cells beside it and to the
    three in front.
    """
    word = _word(size)

    def light_row(entering: jax.Array, depth: jax.Array) -> tuple[jax.Array, jax.Array]:
        clear = jnp.zeros((), word)
        for cell, columns, depths in patches:
            painted = jnp.where(cell.is_opaque, clear & ~columns, clear | columns)
            clear = jnp.where(depths & depth, painted, clear)
        lit = _flood(entering & clear, clear, size)
        leaving = lit | lit << 1 | lit >> 1
        return leaving, entering | leaving

    return lax.scan(light_row, jnp.asarray(1 << size // 2, word), _bits(size))[1]


def image(patches: Sequence[Patch], visible: jax.Array | None, held: Cell, size: int) -> jax.Array:
    """Return MiniGrid's `image[column, row]`, with the agent in the middle of the last row."""
    column, row, channel = np.indices((size, size, 3)).reshape(3, -1)
    depth = size - 1 - row
    column_bit, depth_bit = _bits(size)[column], _bits(size)[depth]

    def encoded(cell: Cell) -> jax.Array:
        kind, colour, status = (jnp.asarray(number, jnp.uint8) for number in cell)
        return jnp.where(channel == 0, kind, jnp.where(channel == 1, colour, status))

    numbers = encoded(WALL)
    for cell, columns, depths in patches:
        covered = (columns & column_bit != 0) & (depths & depth_bit != 0)
        numbers = jnp.where(covered, encoded(cell), numbers)
    numbers = jnp.where((column == size // 2) & (depth == 0), encoded(held), numbers)
    if visible is not None:
        seen = sum(visible[d] & (column_bit * (depth == d)) for d in range(size))
        numbers = jnp.where(seen, numbers, 0)
    return numbers.reshape(size, size, 3)


def _flood(lit: jax.Array, clear: jax.Array, size: int) -> jax.Array:
    """Spread `lit` over its runs of `clear` bits, twice as far in each round."""
    # `joined` marks each cell from which all is clear up to the one `reach` to its right.
    reach, joined = 1, clear & clear >> 1
    while reach < size:
        lit |= (lit & joined) << reach | (lit >> reach) & joined
        reach, joined = 2 * reach, joined & joined >> reach
    return lit


def _word(size: int) -> np.dtype:
    return np.min_scalar_type(2**size - 1)


def _bits(size: int) -> np.ndarray:
    return (1 << np.arange(size)).astype(_word(size))
