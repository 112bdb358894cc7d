"""What the player sees: 7 by 9 cells, what it carries, and how it feels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.envs.craftax.constants import Constants, daylight, kinds
from jaxenv.envs.craftax.names import FULL, ITEMS, Action, Block, Kind
from jaxenv.envs.craftax.places import Place, joined
from jaxenv.envs.craftax.plants import are_ripe
from jaxenv.envs.craftax.state import Game
from jaxenv.ops import once
from jaxenv.specs import Box, Discrete

ROWS, COLUMNS = 7, 9
_CHANNELS = Block.COUNT + Kind.COUNT
_HALF_PRECISION_TENTH = np.float32(np.float16(0.1))

INTEGERS = {
    "blocks": Discrete(Block.COUNT, (ROWS, COLUMNS)),
    "creatures": Box(0, 1, (ROWS, COLUMNS, Kind.COUNT), bool),
    "inventory": Box(0, FULL, (len(ITEMS),), np.uint8),
    "levels": Box(0, FULL, (4,), np.uint8),
    "facing": Discrete(4),
    "light": Box(0, 1),
    "is_asleep": Box(0, 1, (), bool),
}
ONE_HOT = Box(0, 1, (ROWS * COLUMNS * _CHANNELS + len(ITEMS) + 10,))


def integers(rules: Constants, game: Game, flicker: bool) -> dict[str, Any]:
    blocks, seen = _cells(rules, game, flicker)
    is_seen = seen[:, None] >> np.arange(Kind.COUNT, dtype=np.int32)[None, :] & 1 == 1
    return {
        "blocks": blocks.reshape(ROWS, COLUMNS),
        "creatures": is_seen.reshape(ROWS, COLUMNS, Kind.COUNT),
        "inventory": game.inventory.astype(jnp.uint8),
        "levels": _levels(game).astype(jnp.uint8),
        "facing": game.facing - Action.LEFT,
        "light": daylight(rules, game.time),
        "is_asleep": game.body.is_asleep,
    }


def one_hot(rules: Constants, game: Game, flicker: bool) -> jax.Array:
    blocks, seen = _cells(rules, game, flicker)
    words = once(1 << blocks | seen << Block.COUNT)
    channels = words[:, None] >> np.arange(_CHANNELS, dtype=np.int32)[None, :] & 1
    counts = jnp.concatenate([game.inventory, _levels(game)]).astype(jnp.float32)
    rest = jnp.hstack(
        [
            # The original divides these by ten in float16.
            lax.reduce_precision(counts * _HALF_PRECISION_TENTH, exponent_bits=5, mantissa_bits=10),
            jax.nn.one_hot(game.facing - Action.LEFT, 4, dtype=jnp.float32),
            daylight(rules, game.time),
            game.body.is_asleep.astype(jnp.float32),
        ]
    )
    return jnp.concatenate([channels.astype(jnp.float32).ravel(), once(rest)])


def _levels(game: Game) -> jax.Array:
    return jnp.stack([game.body.health, game.body.food, game.body.drink, game.body.energy])


def _cells(rules: Constants, game: Game, flicker: bool) -> tuple[jax.Array, jax.Array]:
    """Return each cell's block, row by row, and a bit for each kind that is seen on it."""
    corner = game.place - Place(ROWS // 2, COLUMNS // 2)
    cell = jnp.arange(ROWS * COLUMNS, dtype=jnp.int32)
    blocks = game.world.at(corner + Place(*np.indices((ROWS, COLUMNS), np.int32).reshape(2, -1)))
    fruit = once(jnp.where(are_ripe(rules, game.plants), _number(game.plants.place - corner), -1))
    for slot in range(len(fruit)):
        blocks = jnp.where(cell == fruit[slot], Block.RIPE_PLANT, blocks)

    offset = joined(game.creatures.place, game.arrows.place) - corner
    is_present = jnp.concatenate([game.creatures.is_present, game.arrows.is_present])
    shown = once(jnp.where(is_present, _number(offset), -1))
    # The original writes a 0 for each slot that it does not show, over any earlier one of its kind.
    erased = once(_number(offset.wrapped(ROWS, COLUMNS)))
    seen = jnp.zeros_like(cell)
    for slot, kind in enumerate([*kinds(rules).tolist(), *[Kind.ARROW] * rules.max_arrows]):
        if flicker:
            seen = jnp.where(cell == erased[slot], seen & ~(1 << kind), seen)
        seen = jnp.where(cell == shown[slot], seen | 1 << kind, seen)
    return blocks, seen


def _number(offset: Place) -> jax.Array:
    """Return which cell of the view lies at an offset from its corner, or -1 if none does."""
    row, column = offset.row, offset.column
    is_in_view = (row >= 0) & (row < ROWS) & (column >= 0) & (column < COLUMNS)
    return jnp.where(is_in_view, row * COLUMNS + column, -1)
