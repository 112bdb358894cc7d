"""What a grid world is made of.

No grid is stored. A level is a few numbers, from which its task lists rectangles of equal cells,
painted in order over endless wall. So a step needs no gather or scatter, and its cost does not
depend on the size of the world.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Cell(NamedTuple):
    """MiniGrid's three numbers for a cell."""

    kind: Any
    colour: Any
    status: Any = 0

    def is_a(self, other: "Cell") -> Any:
        return self.kind == other.kind

    @property
    def is_opaque(self) -> Any:
        return self.is_a(WALL) | (self.status != OPEN)


OPEN, CLOSED, LOCKED = range(3)
FLOOR = Cell(1, 0)
WALL = Cell(2, 5)
DOOR = Cell(4, 4)
KEY = Cell(5, 4)
GOAL = Cell(8, 1)
LAVA = Cell(9, 0)


class Block(NamedTuple):
    """A rectangle of one `cell`, whose top left corner is at `(x, y)`."""

    cell: Cell
    x: Any
    y: Any
    width: int = 1
    height: int = 1

    def covers(self, x: jax.Array, y: jax.Array) -> jax.Array:
        right, below = x - self.x, y - self.y
        return (right >= 0) & (right < self.width) & (below >= 0) & (below < self.height)


class Pose(NamedTuple):
    """The agent's place, and its direction: 0 east, 1 south, 2 west or 3 north. South is +y."""

    x: jax.Array
    y: jax.Array
    direction: jax.Array

    @property
    def heading(self) -> tuple[jax.Array, jax.Array]:
        sign, vertical = 1 - (self.direction & 2), self.direction & 1
        return sign * (1 - vertical), sign * vertical

    def relative(self, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
        """Return how far a place is to the agent's right, and how far ahead."""
        dtype = jnp.result_type(x, y)
        dx, dy, own_x, own_y = (part.astype(dtype) for part in (*self.heading, self.x, self.y))
        x, y = x - own_x, y - own_y
        return y * dx - x * dy, x * dx + y * dy


def either(condition: Any, if_true: Cell, if_false: Cell) -> Cell:
    return Cell(*(jnp.where(condition, *pair) for pair in zip(if_true, if_false, strict=True)))


def cell_at(blocks: Sequence[Block], x: jax.Array, y: jax.Array) -> Cell:
    cell = WALL
    for block in blocks:
        cell = either(block.covers(x, y), block.cell, cell)
    return cell
