"""Places on the map, and steps between them."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.struct import Record
from jaxenv.envs.craftax.names import Action


class Place(Record):
    """A row and a column, or arrays of them. Row 0 is at the top."""

    row: Any
    column: Any

    @classmethod
    def filled(cls, count: int, value: int = 0) -> "Place":
        return cls(jnp.full(count, value, jnp.int32), jnp.full(count, value, jnp.int32))

    def __add__(self, step: "Place") -> "Place":
        return Place(self.row + step.row, self.column + step.column)

    def __sub__(self, other: "Place") -> "Place":
        return Place(self.row - other.row, self.column - other.column)

    def __getitem__(self, index: Any) -> "Place":
        return Place(self.row[index], self.column[index])

    def is_at(self, other: "Place") -> jax.Array:
        return (self.row == other.row) & (self.column == other.column)

    def distance(self, other: "Place") -> jax.Array:
        """Return the number of moves between two places, were nothing in the way."""
        return abs(self.row - other.row) + abs(self.column - other.column)

    def is_within(self, side: int) -> jax.Array:
        return (self.row >= 0) & (self.row < side) & (self.column >= 0) & (self.column < side)

    def wrap(self, rows: int, columns: int) -> "Place":
        """Return the cell that the original reaches, where a negative index counts from the end."""
        return Place(
            jnp.where(self.row < 0, self.row + rows, self.row),
            jnp.where(self.column < 0, self.column + columns, self.column),
        )


def step(direction: Any) -> Place:
    """Return the step of one of the four moves, and no step for any other number."""
    return Place(
        jnp.int32(direction == Action.DOWN) - jnp.int32(direction == Action.UP),
        jnp.int32(direction == Action.RIGHT) - jnp.int32(direction == Action.LEFT),
    )


def join(*places: Place) -> Place:
    return jax.tree.map(lambda *parts: jnp.hstack(parts), *places)
