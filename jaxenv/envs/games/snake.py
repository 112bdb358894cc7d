"""Steer a growing snake to the fruit."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.env import Env
from jaxenv.core.params import static
from jaxenv.core.tree import take_nearest
from jaxenv.ops import draws, fused
from jaxenv.ops.fusion import stacked_flags
from jaxenv.render import colours
from jaxenv.render.grids import grid_canvas, within_cells
from jaxenv.specs import Box, Discrete, EnvSpec

UP, RIGHT, DOWN, LEFT = range(4)
_LONGEST_SIDE = 128


class SnakeState(NamedTuple):
    """The board's cells, ranked by how lately the head was on them.

    The first `length` ranks are the snake from head to tail, and the others are free. So a move
    brings one cell to the front, and a free cell is drawn by drawing a rank, with no search.

    Attributes:
        ranks: Each cell's rank, row by row: a permutation.
        row: The head's row.
        column: The head's column.
        length: The number of cells in the snake.
        fruit: The rank of the fruit's cell.
    """

    ranks: jax.Array
    row: jax.Array
    column: jax.Array
    length: jax.Array
    fruit: jax.Array


class Snake(Env[SnakeState]):
    """Steer a snake to the fruit, which makes it one cell longer, without hitting a wall or itself.

    - Observation: bools of shape `(rows, columns, 6)`: the whole snake, its head, its tail, the
      fruit, where the snake is joined to the cell on the right, and where to the cell below.
    - Action: 0 up, 1 right, 2 down or 3 left.
    - Mask: the moves that do not crash. The head may take the cell that the tail is leaving, but
      never turn straight back into its neck. A masked move ends the episode where it stands.
    - Reward: 1 for each fruit, and 0 otherwise. The next fruit is on any free cell.
    - Start: a snake of one cell and a fruit, on any two cells.
    - End: the snake crashes, has no safe move left, or fills the board.

    The first four planes are Jumanji's. The joins fix the order of the snake's cells, as its fifth
    plane of floats does, so the observation is complete in under a third of the bytes.
    """

    rows: int = static(12, at_least=2, at_most=_LONGEST_SIDE)
    columns: int = static(12, at_least=2, at_most=_LONGEST_SIDE)
    max_steps: int | None = static(4000)

    @property
    def area(self) -> int:
        return self.rows * self.columns

    @property
    def spec(self) -> EnvSpec:
        observation = Box(0, 1, (self.rows, self.columns, 6), bool)
        return EnvSpec(observation=observation, action=Discrete(4))

    def initial(self, key: jax.Array) -> SnakeState:
        head_word, fruit_word = draws.words(key, 2)
        head, length = draws.below(head_word, self.area), jnp.int16(1)
        ranks = _to_front(jnp.arange(self.area, dtype=jnp.int16), head.astype(jnp.int16))
        row, column = divmod(head, self.columns)
        return SnakeState(ranks, row, column, length, self._free_rank(fruit_word, length))

    def transition(
        self, key: jax.Array, state: SnakeState, action: jax.Array
    ) -> tuple[SnakeState, jax.Array, jax.Array]:
        row, column, rank, safe = self._look(state, action)
        # A crash leaves the head, whose rank is 0, where it is.
        rank = jnp.where(safe, rank, 0)
        eats = rank == state.fruit
        length = state.length + jnp.int16(eats)
        new_fruit = self._free_rank(draws.words(key), length)
        state = SnakeState(
            ranks=_to_front(state.ranks, rank),
            row=jnp.where(safe, row, state.row),
            column=jnp.where(safe, column, state.column),
            length=length,
            fruit=jnp.where(eats, new_fruit, _to_front(state.fruit, rank)),
        )
        trapped = ~self.action_mask(state).any()
        return state, eats.astype(jnp.float32), ~safe | trapped | (length == self.area)

    @fused
    def observe(self, state: SnakeState) -> jax.Array:
        ranks, length = state.ranks, state.length
        right, below = (
            _joined(ranks, jnp.pad(ranks[n:], (0, n), constant_values=self.area), length)
            for n in (1, self.columns)
        )
        planes = ranks < length, ranks == 0, ranks == length - 1, ranks == state.fruit, right, below
        return stacked_flags(planes).reshape(self.rows, self.columns, 6)

    def action_mask(self, state: SnakeState) -> jax.Array:
        return self._look(state, jnp.arange(4, dtype=jnp.int32))[-1]

    def render(self, state: SnakeState) -> jax.Array:
        scale = max(3, 168 // max(self.rows, self.columns))
        canvas = grid_canvas(self.rows, self.columns, scale)
        ranks = state.ranks.reshape(self.rows, self.columns)
        rank = canvas.per_cell(ranks)
        cells = within_cells(canvas)
        cells = cells.fill(0.5 * ((canvas.x // 1 + canvas.y // 1) % 2), colours.LIGHT)
        around = jnp.pad(ranks, 1, constant_values=self.area)
        for dx, dy in (0, -1), (1, 0), (0, 1), (-1, 0):
            beside = canvas.per_cell(around[1 + dy :, 1 + dx :])
            joined = _joined(rank, beside, state.length)
            cells = cells.line((0, 0), (dx, dy), 0.7, colours.GREEN, joined)
        return (
            cells.disc((0, 0), 0.46, colours.TEAL, rank == 0)
            .disc((0, 0), 0.16, colours.BLACK, rank == 0)
            .disc((0, 0), 0.36, colours.RED, rank == state.fruit)
            .picture()
        )

    def _look(self, state: SnakeState, action: jax.Array) -> tuple[jax.Array, ...]:
        """Return the row, column and rank of the cell that a move leads to, and if it is safe."""
        row = state.row + jnp.int32(action == DOWN) - jnp.int32(action == UP)
        column = state.column + jnp.int32(action == RIGHT) - jnp.int32(action == LEFT)
        inside = (row >= 0) & (row < self.rows) & (column >= 0) & (column < self.columns)
        rank = take_nearest(state.ranks, row * self.columns + column)
        tail_gives_way = jnp.int16(state.length > 2)
        return row, column, rank, inside & (rank >= state.length - tail_gives_way)

    def _free_rank(self, word: jax.Array, length: jax.Array) -> jax.Array:
        """Return a uniform free rank or, on a full board, one that no cell has."""
        return length + draws.below(word, jnp.maximum(self.area - length, 1)).astype(jnp.int16)


def _joined(ranks: jax.Array, others: jax.Array, length: jax.Array) -> jax.Array:
    return (jnp.abs(ranks - others) == 1) & (jnp.maximum(ranks, others) < length)


def _to_front(ranks: jax.Array, chosen: jax.Array) -> jax.Array:
    return jnp.where(ranks == chosen, 0, ranks + jnp.int16(ranks < chosen))
