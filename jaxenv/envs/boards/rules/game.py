"""What the rules of every game have in common."""

import abc
import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.envs.boards.rules.cells import Cells, Grid


class Position(NamedTuple):
    """A game between two moves. The players strictly alternate, since a pass is a move.

    Attributes:
        own: The stones of the player who moves next.
        other: Those of the other.
        legal: The cells on which the mover may play.
        moves: How many have been made.
        rest: What else the game must remember.
    """

    own: Cells
    other: Cells
    legal: Cells
    moves: jax.Array
    rest: Any = None

    @property
    def mover(self) -> jax.Array:
        return self.moves % 2


class Move(NamedTuple):
    """What a move led to. If the game is over, `result` is 1, 0 or -1 for the one who made it."""

    position: Position
    is_over: jax.Array
    result: jax.Array


@dataclasses.dataclass(frozen=True)
class Rules(abc.ABC):
    """Unless a game says otherwise, the board starts empty, and an action is a cell."""

    grid: Grid

    def start(self) -> Position:
        nowhere = self.grid.nowhere()
        return Position(nowhere, nowhere, self.grid.everywhere(), jnp.int32(0))

    @abc.abstractmethod
    def play(self, position: Position, action: jax.Array) -> Move:
        """Make a move that is legal."""

    @property
    def actions(self) -> int:
        """Each is the cell of its number, except that there may be one more, such as a pass."""
        return self.grid.size

    def allows_one_more(self, position: Position) -> jax.Array:
        return jnp.bool(True)

    def legal_actions(self, position: Position) -> Cells:
        if self.actions <= self.grid.size:
            return position.legal
        one_more = Grid(1, self.actions).where(lambda _, action: action == self.grid.size)
        cells = Cells((*position.legal.words, jnp.uint32(0)))
        return cells | one_more.only_if(self.allows_one_more(position))

    def allows(self, position: Position, action: jax.Array) -> jax.Array:
        return (self.legal_actions(position) & Grid(1, self.actions).only(action)).any()
