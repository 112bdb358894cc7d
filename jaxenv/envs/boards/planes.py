"""From sets of cells to arrays of bools."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxenv.envs.boards.rules.cells import Cells, Grid, union
from jaxenv.ops import once


def flags(cells: Cells, count: int) -> jax.Array:
    """Return whether each of the first `count` cells is in the set."""
    return planes(Grid(1, count), [cells]).ravel()


def planes(grid: Grid, sets: Sequence[Cells]) -> jax.Array:
    """Return an array by row, column and set."""
    cell, plane = np.divmod(np.arange(grid.size * len(sets)), len(sets))
    bit = (1 << cell % 32).astype(np.uint32)
    parts = (
        word & np.where((plane == number) & (cell // 32 == index), bit, 0)
        for number, cells in enumerate(once(list(sets)))
        for index, word in enumerate(cells.words[: -(-grid.size // 32)])
    )
    return (union(parts) != 0).reshape(*grid, len(sets))
