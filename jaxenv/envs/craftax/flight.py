"""What a monster's projectile does to the map: a table or a furnace stops it, and breaks."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.grid import Grid, is_any
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once


def strike(
    blocks: Grid, goal: Place, is_present: jax.Array, open_blocks: Sequence[int]
) -> tuple[Grid, jax.Array]:
    """Return the map afterwards, and for each slot whether its way was open.

    They fly in turn, so one finds a table gone that an earlier one broke.
    """
    struck = goal.wrap(blocks.side, blocks.side)
    block = computed_once(blocks.at(struck))
    breaks = is_present & is_any(block, Block.TABLE, Block.FURNACE)
    is_earlier = np.tri(len(breaks), k=-1, dtype=bool)
    is_cleared = (struck[:, None].is_at(struck[None, :]) & breaks[None, :] & is_earlier).any(axis=1)

    def clear(blocks: Grid) -> Grid:
        return blocks.put(cells.several(blocks.side, struck, breaks), Block.PATH)

    is_open = goal.is_within(blocks.side) & (is_cleared | is_any(block, *open_blocks))
    return only_if(breaks.any(), clear, blocks), is_open
