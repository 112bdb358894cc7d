"""Mining, making and placing are each a trade: of some items, for another and an achievement."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS, FULL, ITEMS
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.ops import computed_once

_CHOICES = max(Action.IN_CLASSIC, Block.IN_CLASSIC)


class Trade(NamedTuple):
    """An item that is named twice is spent twice. The tool is needed, and is not spent."""

    achievement: str
    gives: tuple[str, ...] = ()
    costs: tuple[str, ...] = ()
    tool: tuple[str, ...] = ()


def carry_out(
    game: Game, trades: Mapping[int, Trade], choice: jax.Array, may: jax.Array
) -> tuple[Game, jax.Array]:
    """Return the game after `trades[choice]`, and whether there was one that could be afforded."""
    needs, changes = np.zeros((2, _CHOICES, len(ITEMS)), np.int32)
    achievements = np.zeros(_CHOICES, np.int32)
    for row, trade in trades.items():
        needs[row] = _count_items(trade.costs + trade.tool)
        changes[row] = _count_items(trade.gives) - _count_items(trade.costs)
        achievements[row] = 1 << ACHIEVEMENTS.index(trade.achievement)
    need, change, earned = (take_nearest(table, choice) for table in (needs, changes, achievements))
    happens = computed_once(may & (earned != 0) & (game.inventory >= need).all())
    return game.replace(
        inventory=jnp.minimum(game.inventory + jnp.where(happens, change, 0), FULL),
        achievements=game.achievements | jnp.where(happens, earned, 0),
    ), happens


def _count_items(items: tuple[str, ...]) -> np.ndarray:
    return np.array([items.count(item) for item in ITEMS])
