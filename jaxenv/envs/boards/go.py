"""Go."""

import jax
import jax.numpy as jnp

from jaxenv.core.params import static
from jaxenv.envs.boards import drawing
from jaxenv.envs.boards.game import BoardGame, BoardState
from jaxenv.envs.boards.planes import bits
from jaxenv.envs.boards.rules.cells import Grid
from jaxenv.envs.boards.rules.go import GoRules
from jaxenv.ops import computed_once, fused
from jaxenv.render import colours

_EVEN_BITS = 0x15555555


class Go(BoardGame):
    """Go, by OpenSpiel's rules.

    - Players: two, of whom player 0 moves first, with black.
    - Observation: bools by row from the bottom and by column. For each of the last `history`
      positions, newest first, the mover's stones and the other's; then whether the mover is white.
    - Action: the point, `size * row + column`, or the last action to pass. Suicide is illegal, and
      so is retaking a ko at once. An illegal move loses the game.
    - Reward: 1 for the winner and -1 for the loser, by Tromp and Taylor's area scoring: a player's
      stones, the empty points that reach only those, and `komi` for white. No stone counts as dead.
    - End: two passes in a row, or `max_game_length` moves, by default twice the number of points.
      Both are scored. A stone that repeats any earlier board ends the game as a draw.

    Earlier boards are compared by a fixed hash of 64 bits. There is no handicap.
    """

    size: int = static(9, at_least=2, at_most=19)
    komi: float = 7.5
    history: int = static(8, at_least=1, at_most=15)
    max_game_length: int | None = static(None, at_least=2, at_most=10_000)

    @property
    def _rules(self) -> GoRules:
        grid = Grid(self.size, self.size)
        return GoRules(grid, self.komi, self.max_game_length or 2 * grid.size)

    @property
    def _planes(self) -> int:
        return 2 * self.history + 1

    def initial(self, key: jax.Array) -> BoardState:
        """`past` has a word for each point, whose bits are its planes in the observation."""
        return super().initial(key)._replace(past=jnp.zeros(self.size**2, jnp.int32))

    @fused
    def transition(
        self, key: jax.Array, state: BoardState, action: jax.Array
    ) -> tuple[BoardState, jax.Array, jax.Array]:
        after, reward, is_over = super().transition(key, state, action)
        own, other = (jnp.int32(bits(each, self.size**2)) for each in after.position[:2])
        sides_changed = (state.past & _EVEN_BITS) << 1 | state.past >> 1 & _EVEN_BITS
        stones = (sides_changed << 2 | other << 1 | own) & 4**self.history - 1
        past = stones | after.position.mover << 2 * self.history
        return after._replace(past=computed_once(past)), reward, is_over

    @fused
    def observe(self, state: BoardState) -> jax.Array:
        past = state.past.reshape(self.size, self.size, 1)
        return past >> jnp.arange(self._planes, dtype=jnp.int32)[None, None] & 1 == 1

    @fused
    def action_mask(self, state: BoardState) -> jax.Array:
        return super().action_mask(state)

    def render(self, state: BoardState) -> jax.Array:
        canvas, stones = drawing.by_cell(self._stones(state)[::-1], drawing.WOOD)
        return drawing.with_stones(drawing.ruled(canvas, 0, colours.DARK), stones)
