"""A set of a map's cells as bits, with two words a row, so that one operation acts on 32 cells."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest, union
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once
from jaxenv.specs import ranks

Cells: TypeAlias = jax.Array

# The bits of a row. A narrower map leaves the last ones unused.
WIDTH = 64
_ALL = np.uint32(2**32 - 1)
_GROUP = 16


def address(place: Place) -> tuple[jax.Array, jax.Array]:
    """Return which word holds a cell, and which of its bits."""
    cell = place.row * WIDTH + place.column
    return cell >> 5, (cell & 31).astype(jnp.uint32)


def where(flags: jax.Array) -> Cells:
    """Return the set that has a flag for each cell of the map."""
    return ranks.as_word(jnp.pad(flags, ((0, 0), (0, WIDTH - len(flags)))).reshape(-1, 32))


def everywhere(side: int) -> Cells:
    return _span(side, 0, side - 1)


def one(side: int, place: Place, counts: Any = True) -> Cells:
    """Return the set of one cell, or the empty set unless it `counts`."""
    word, bit = address(place)
    return jnp.where(_numbers(side) == word, jnp.uint32(counts) << bit, 0)


def several(side: int, places: Place, count: jax.Array) -> Cells:
    return union(one(side, places[i], count[i]) for i in range(len(count)))


def box(side: int, corner: Place, opposite: Place) -> Cells:
    """Return the rectangle that has these two cells as its corners."""
    low, high = (jax.tree.map(end, corner, opposite) for end in (jnp.minimum, jnp.maximum))
    row = _numbers(side) >> 1
    return jnp.where((row >= low.row) & (row <= high.row), _span(side, low.column, high.column), 0)


def within(side: int, centre: Place, distance: Any) -> Cells:
    """Return the cells that are at most `distance` moves from `centre`."""
    reach = distance - abs((_numbers(side) >> 1) - centre.row)
    return _span(side, centre.column - reach, centre.column + reach)


def disc(side: int, centre: Place, square: Any) -> Cells:
    """Return the cells whose straight distance from `centre` has at most this square."""
    left = square - ((_numbers(side) >> 1) - centre.row) ** 2
    # With a half more, a root that is a little off still has the right whole part.
    reach = jnp.where(left < 0, -1, jnp.int32(jnp.sqrt(jnp.float32(abs(left)) + 0.5)))
    return _span(side, centre.column - reach, centre.column + reach)


def widen(cells: Cells) -> Cells:
    """Return a set together with the cells to its left and right."""
    low, high = jnp.unstack(cells.reshape(-1, 2), axis=1)
    carried = jnp.stack([high << 31, low >> 31], axis=1).ravel()
    return (cells | cells << 1 | cells >> 1 | carried) & everywhere(len(cells) // 2)


def heighten(cells: Cells) -> Cells:
    """Return a set together with the cells above and below it."""
    padded = jnp.pad(cells, 2)
    return cells | padded[:-4] | padded[4:]


@jax.jit
def draw(cells: Cells, share: jax.Array) -> tuple[Place, jax.Array]:
    """Return the member that lies a `share` of the way through a set, and whether it has any.

    It narrows down from a group of words to a word and then to a bit, and so adds up few numbers.
    An empty set gives the top left cell.
    """
    groups = cells.reshape(-1, _GROUP)
    sizes = jnp.unstack(ranks.ones(groups).sum(axis=1, dtype=jnp.int32))
    total = functools.reduce(jnp.add, sizes)
    rank = jnp.minimum((share * total.astype(share.dtype)).astype(jnp.int32), total - 1)
    group, rank = computed_once(_locate(sizes, rank))
    words = take_nearest(groups, group)
    index, rank = computed_once(_locate(jnp.unstack(ranks.ones(words)), rank))
    word, bit = take_nearest(cells, group * _GROUP + index), jnp.int32(0)
    for half in 16, 8, 4, 2, 1:
        bit += jnp.where(ranks.ones(word & ~_bits_from(bit + half)) <= rank, half, 0)
    cell = computed_once((group * _GROUP + index) * 32 + bit)
    return Place(*divmod(cell, WIDTH)), total > 0


def _locate(sizes: Sequence[jax.Array], rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return which of several parts holds the member of this rank, and its rank in that part."""
    part, passed = jnp.int32(0), jnp.int32(0)
    for end in itertools.accumulate(sizes[:-1]):
        part, passed = part + jnp.int32(end <= rank), jnp.where(end <= rank, end, passed)
    return part, rank - passed


def _span(side: int, first: Any, last: Any) -> Cells:
    """Return some columns, which may differ from word to word."""
    first_in_word, last = (_numbers(side) & 1) * 32, jnp.minimum(last, side - 1)
    return _bits_from(first - first_in_word) & ~_bits_from(last + 1 - first_in_word)


def _bits_from(lowest: jax.Array) -> jax.Array:
    return _ALL << jnp.maximum(lowest, 0).astype(jnp.uint32)  # XLA gives 0 from 32 places on.


def _numbers(side: int) -> jax.Array:
    return jnp.arange(2 * side, dtype=jnp.int32)
