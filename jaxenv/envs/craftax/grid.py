"""A square map of small numbers, such as blocks: a set of `cells` for each of their bits."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.struct import Record
from jaxenv.core.tree import union
from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.ops import computed_once


class Grid(Record):
    """Beyond its edges it has the number `outside`, which each way of reading it takes."""

    planes: jax.Array

    @classmethod
    def of(cls, numbers: Any, bits: int) -> Self:
        return cls(jnp.stack([cells.where(numbers >> bit & 1) for bit in range(bits)]))

    @classmethod
    def empty(cls, side: int, bits: int) -> Self:
        return cls(jnp.zeros((bits, 2 * side), jnp.uint32))

    @property
    def side(self) -> int:
        return self.planes.shape[-1] // 2

    def at(self, place: Place, outside: int = Block.OUT_OF_BOUNDS) -> jax.Array:
        """Return the number at a place, or at each of an array of them."""
        word, shift = cells.address(place)
        words = jnp.take(self.planes, jnp.clip(word, 0, 2 * self.side - 1), axis=1, mode="clip")
        return jnp.where(place.is_within(self.side), _from_planes(words >> shift[None]), outside)

    def patch(
        self, corner: Place, rows: int, columns: int, outside: int = Block.OUT_OF_BOUNDS
    ) -> jax.Array:
        """Return the numbers in a rectangle of up to 32 columns, reading two words a row."""
        down, across = np.indices((rows, columns), np.int32)
        halves = self.planes.reshape(-1, self.side, 2)
        read = jnp.clip(corner.row + down[:, 0], 0, self.side - 1)
        words = jnp.take(halves, read, axis=1, mode="clip")
        left, right = (_shift_down(words[..., half], corner.column - 32 * half) for half in (0, 1))
        found = _from_planes(computed_once(left | right)[..., None] >> np.uint32(across[None]))
        return jnp.where((corner + Place(down, across)).is_within(self.side), found, outside)

    def whole(self) -> jax.Array:
        return self.at(Place(*jnp.indices((self.side, self.side), jnp.int32)))

    def cells_of(self, *numbers: Any) -> cells.Cells:
        """Return the cells that have one of these numbers, none of which is 0."""

        def having(number: Any) -> cells.Cells:
            agree = (jnp.where(number >> i & 1, x, ~x) for i, x in enumerate(self.planes))
            return functools.reduce(jnp.bitwise_and, agree)

        return union(map(having, numbers))

    def put(self, where: cells.Cells, number: Any) -> Self:
        is_set = jnp.int32(number) >> np.arange(len(self.planes), dtype=np.int32)[:, None] & 1 == 1
        planes = jnp.where(is_set, self.planes | where[None], self.planes & ~where[None])
        return self.replace(planes=computed_once(planes))

    def put_if(self, happens: Any, place: Place, number: Any) -> Self:
        return only_if(happens, lambda grid: grid.put(cells.one(self.side, place), number), self)


def is_any(number: jax.Array, *choices: int) -> jax.Array:
    """Return whether a number is one of some `choices`, which are from 0 to 63."""
    wanted, places = sum(1 << choice for choice in choices), jnp.uint32(number)
    low, high = np.uint32(wanted % 2**32), np.uint32(wanted >> 32)
    return (low >> places | high >> places - 32) & 1 == 1


def _from_planes(words: jax.Array) -> jax.Array:
    """Return the number whose bits are the lowest of each plane's word."""
    return jnp.int32(sum((word & 1) << bit for bit, word in enumerate(words)))


def _shift_down(word: jax.Array, places: jax.Array) -> jax.Array:
    """Shift either way. Of the two, the one by a negative number is too far, and gives 0."""
    return word >> places.astype(jnp.uint32) | word << (-places).astype(jnp.uint32)
