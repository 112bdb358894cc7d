"""What the player sees: 7 by 9 cells, what it carries, and how it feels."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import FULL, ITEMS, Kind
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import join
from jaxenv.envs.craftax.sight import Sight
from jaxenv.ops import computed_once
from jaxenv.specs import Box, Discrete

ROWS, COLUMNS = _SIGHT = Sight(7, 9)
_CHANNELS = Block.IN_CLASSIC + Kind.COUNT
# The original divides its counts by ten in float16.
_TENTHS = np.float32(np.arange(FULL + 1, dtype=np.float16) * np.float16(0.1))

INTEGERS = {
    "blocks": Discrete(Block.IN_CLASSIC, (ROWS, COLUMNS)),
    "creatures": Box(0, 1, (ROWS, COLUMNS, Kind.COUNT), bool),
    "inventory": Box(0, FULL, (len(ITEMS),), np.uint8),
    "levels": Box(0, FULL, (4,), np.uint8),
    "facing": Discrete(4),
    "light": Box(0, 1),
    "is_asleep": Box(0, 1, (), bool),
}
ONE_HOT = Box(0, 1, (ROWS * COLUMNS * _CHANNELS + len(ITEMS) + 10,))


def integers(rules: Constants, game: Game, flicker: bool) -> dict[str, Any]:
    words = _cells(rules, game, flicker)
    blocks = lax.population_count((words & -words) - 1)  # The place of the lowest bit.
    is_seen = _bits(words, Block.IN_CLASSIC, Kind.COUNT) == 1
    return {
        "blocks": blocks.reshape(ROWS, COLUMNS),
        "creatures": is_seen.reshape(ROWS, COLUMNS, Kind.COUNT),
        "inventory": game.inventory.astype(jnp.uint8),
        "levels": _levels(game).astype(jnp.uint8),
        "facing": game.facing - Action.LEFT,
        "light": daylight(rules.day_length, game.time),
        "is_asleep": game.body.is_asleep,
    }


def one_hot(rules: Constants, game: Game, flicker: bool) -> jax.Array:
    """Return the original's 1,345 numbers."""
    channels = _bits(_cells(rules, game, flicker), 0, _CHANNELS)
    counts = computed_once(jnp.concatenate([game.inventory, _levels(game)]))
    rest = jnp.hstack(
        [
            take_nearest(_TENTHS, counts),
            jax.nn.one_hot(game.facing - Action.LEFT, 4, dtype=jnp.float32),
            daylight(rules.day_length, game.time),
            game.body.is_asleep.astype(jnp.float32),
        ]
    )
    return jnp.concatenate([channels.astype(jnp.float32).ravel(), computed_once(rest)])


def _levels(game: Game) -> jax.Array:
    return jnp.stack([game.body.health, game.body.food, game.body.drink, game.body.energy])


@functools.partial(jax.jit, static_argnums=2)
def _cells(rules: Constants, game: Game, flicker: bool) -> jax.Array:
    """Return for each cell, row by row, a word with a bit for each channel."""
    corner, plants = _SIGHT.corner(game.place), game.plants
    ripe = jnp.where(
        plants.are_ripe(rules.ripening_steps), _SIGHT.number(plants.place - corner), -1
    )
    kind = np.append(kinds(rules), [Kind.ARROW] * rules.max_arrows)
    offset = join(game.creatures.place, game.arrows.place) - corner
    is_present = jnp.concatenate([game.creatures.is_present, game.arrows.is_present])
    ripe, shown = computed_once((ripe, _SIGHT.show(offset, is_present, kind, flicker)))

    # With one cell to spare, they fill whole vector registers.
    words = computed_once(
        jnp.pad(1 << computed_once(game.world.patch(corner, ROWS, COLUMNS)).ravel(), (0, 1))
    )
    cell = jnp.arange(len(words), dtype=jnp.int32)
    for each in jnp.unstack(ripe):
        words = jnp.where(cell == each, 1 << Block.RIPE_PLANT, words)
    for each, channel in zip(jnp.unstack(shown), (Block.IN_CLASSIC + kind).tolist(), strict=True):
        words = jnp.where(cell == each, words | 1 << channel, words)
    return computed_once(words)[:-1]


def _bits(words: jax.Array, first: int, count: int) -> jax.Array:
    return words[:, None] >> np.arange(first, first + count, dtype=np.int32)[None, :] & 1
