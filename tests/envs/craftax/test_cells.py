"""Sets of cells and the packed map, against plain arrays."""

import jax
import numpy as np
import pytest

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.classic.names import SIDE
from jaxenv.envs.craftax.grid import Grid
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place

BLOCKS = np.random.default_rng(0).integers(Block.GRASS, Block.RIPE_PLANT, (SIDE, SIDE), np.int32)
EDGES = np.array([-1, 0, 1, 5, 28, 31, 32, 33, 59, 62, 63], np.int32)
CENTRES = Place(*(each.ravel() for each in np.meshgrid(EDGES, EDGES)))


def unpacked(words):
    return np.unpackbits(np.array(words).view(np.uint8), -1, bitorder="little").reshape(
        -1, SIDE, SIDE
    )


@pytest.mark.parametrize("distance", [-1, 0, 13, 40, 10**9])
def test_within_is_a_diamond(distance):
    found = jax.jit(jax.vmap(lambda *given: cells.within(SIDE, *given), (0, None)))(
        CENTRES, distance
    )
    grid = Place(*np.indices((SIDE, SIDE)))
    assert (unpacked(found) == (CENTRES[:, None, None].distance(grid) <= distance)).all()


def test_each_member_has_an_equal_part_of_the_shares():
    stone = jax.jit(lambda: Grid.of(BLOCKS, 4).cells_of(Block.STONE))()
    rows, columns = np.nonzero(BLOCKS == Block.STONE)
    shares = (np.arange(len(rows))[:, None] + [0.01, 0.99]).ravel() / len(rows)
    places, has_any = jax.vmap(cells.draw, (None, 0))(stone, np.float32([0, *shares, 1]))
    assert has_any.all()
    assert places.row.tolist() == np.pad(rows.repeat(2), 1, "edge").tolist()
    assert places.column.tolist() == np.pad(columns.repeat(2), 1, "edge").tolist()
    assert not cells.draw(stone & 0, np.float32(0.5))[1]


def test_a_patch_is_out_of_bounds_beyond_the_map():
    patch = jax.jit(jax.vmap(lambda centre: Grid.of(BLOCKS, 4).patch(centre - Place(3, 4), 7, 9)))
    padded = np.pad(BLOCKS, 8, constant_values=Block.OUT_OF_BOUNDS)
    for row, column, found in zip(
        CENTRES.row, CENTRES.column, np.array(patch(CENTRES)), strict=True
    ):
        assert (found == padded[row + 5 : row + 12, column + 4 : column + 13]).all()
