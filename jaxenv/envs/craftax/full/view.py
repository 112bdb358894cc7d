"""What the player sees: the lit ones of 9 by 11 cells, what it carries, and how it feels."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.full import ladders, necromancer
from jaxenv.envs.craftax.full.constants import HIGHEST_ATTRIBUTE, Constants
from jaxenv.envs.craftax.full.names import (
    ARMOUR_PIECES,
    FLOORS,
    INVENTORY,
    MOST_OF_AN_ITEM,
    POTIONS,
    Item,
    Role,
)
from jaxenv.envs.craftax.full.state import Game
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import join
from jaxenv.envs.craftax.sight import Sight
from jaxenv.ops import computed_once
from jaxenv.specs import Box, Discrete

ROWS, COLUMNS = _SIGHT = Sight(9, 11)
_CELLS = ROWS * COLUMNS
_FIRST_KIND = Block.COUNT + Item.COUNT
_CHANNELS = _FIRST_KIND + Role.KINDS + 1
_FLAGS = "is_asleep", "is_resting", "is_floor_cleared", "is_necromancer_vulnerable"
# The original gives a tenth of the root of some counts, and divides the others.
_DIVISORS = {"books": 2, "pickaxe": 4, "sword": 4, "sword_enchantment": 1, "bow_enchantment": 1}
_DIVISORS |= {"bow": 1, "fireball": 1, "iceball": 1}
_ROOTED = *INVENTORY[: INVENTORY.index("books")], *POTIONS

INTEGERS = {
    "blocks": Discrete(Block.COUNT, (ROWS, COLUMNS)),
    "items": Discrete(Item.COUNT, (ROWS, COLUMNS)),
    "creatures": Discrete(1 + Role.MOB_PROJECTILE, (ROWS, COLUMNS)),
    "projectiles": Discrete(1 + Role.SPECIES, (ROWS, COLUMNS, 2)),
    "inventory": Box(0, MOST_OF_AN_ITEM, (len(INVENTORY),), np.uint8),
    "armour": Discrete(3, (2, ARMOUR_PIECES)),
    "health": Box(0, 8 + HIGHEST_ATTRIBUTE),
    "levels": Box(0, 7 + 2 * HIGHEST_ATTRIBUTE, (3,), np.uint8),
    "facing": Discrete(4),
    "floor": Discrete(FLOORS),
    "light": Box(0, 1),
    **{name: Box(0, 1, (), bool) for name in _FLAGS},
}
ONE_HOT = Box(0, MOST_OF_AN_ITEM / 2, (_CELLS * _CHANNELS + 51,))


class _Scene(NamedTuple):
    """Each cell's block and item, and each slot's kind and the cell that shows it, or -1.

    A cell in the dark has the block `INVALID`, and no item.
    """

    blocks: jax.Array
    items: jax.Array
    kinds: jax.Array
    shown: jax.Array


def integers(rules: Constants, game: Game, flicker: bool) -> dict[str, Any]:
    scene, floor = _look(rules, game, flicker), game.floor
    is_lit, cell = scene.blocks != Block.INVALID, jnp.arange(_CELLS, dtype=jnp.int32)
    ends = np.cumsum([len(each.kind) for each in (floor.creatures, floor.mob_projectiles)])
    layers, firsts = [], (0, Role.MOB_PROJECTILE, Role.PLAYER_PROJECTILE)
    for slots, first in zip(np.split(np.arange(len(scene.kinds)), ends), firsts, strict=True):
        layer = jnp.zeros_like(cell)
        for slot in slots:
            layer = jnp.where(cell == scene.shown[slot], 1 + scene.kinds[slot] - first, layer)
        layers.append(jnp.where(is_lit, layer, 0).reshape(ROWS, COLUMNS))
    return _describe_the_player(rules, game) | {
        "blocks": scene.blocks.reshape(ROWS, COLUMNS),
        "items": scene.items.reshape(ROWS, COLUMNS),
        "creatures": layers[0],
        "projectiles": jnp.stack(layers[1:], axis=-1),
    }


def one_hot(rules: Constants, game: Game, flicker: bool) -> jax.Array:
    """Return the original's 8,268 numbers."""
    scene, cell = _look(rules, game, flicker), jnp.arange(_CELLS, dtype=jnp.int32)

    def gather_bits(first: int) -> jax.Array:
        """Return for each cell a word with a bit for each of 32 channels."""

        def bit(channel: Any) -> jax.Array:
            return jnp.uint32(1) << jnp.asarray(channel - first, jnp.int32).astype(jnp.uint32)

        word = bit(scene.blocks) | bit(Block.COUNT + scene.items) | bit(_CHANNELS - 1)
        for shown, kind in zip(scene.shown, scene.kinds, strict=True):
            word |= jnp.where(cell == shown, bit(_FIRST_KIND + kind), 0)
        return computed_once(jnp.where(scene.blocks == Block.INVALID, 0, word))[:, None]

    channel = jnp.arange(_CHANNELS, dtype=jnp.uint32)[None, :]
    words = jnp.where(
        channel < 32, gather_bits(0), jnp.where(channel < 64, gather_bits(32), gather_bits(64))
    )
    channels = jnp.where(words >> (channel & 31) & 1 == 1, jnp.float32(1), 0)
    return jnp.concatenate(
        [channels.ravel(), computed_once(_scale(_describe_the_player(rules, game)))]
    )


def _look(rules: Constants, game: Game, flicker: bool) -> _Scene:
    land, floor, corner = game.land, game.floor, _SIGHT.corner(game.place)
    is_lit = land.light.patch(corner, ROWS, COLUMNS, outside=0).ravel() == 1
    blocks, items = (
        each.patch(corner, ROWS, COLUMNS).ravel() for each in (land.blocks, land.items)
    )
    is_ripe = game.plants.are_ripe(rules.ripening_steps) & (game.depth == 0)
    for ripe in computed_once(jnp.where(is_ripe, _SIGHT.number(game.plants.place - corner), -1)):
        blocks = jnp.where(jnp.arange(_CELLS, dtype=jnp.int32) == ripe, Block.RIPE_PLANT, blocks)

    groups = floor.creatures, floor.mob_projectiles, floor.player_projectiles
    offset = join(*(each.place for each in groups)) - corner
    kinds = jnp.concatenate([each.kind for each in groups])
    is_present = jnp.concatenate([each.is_present for each in groups])
    shown = _SIGHT.show(offset, is_present, kinds, flicker)
    return computed_once(
        _Scene(jnp.where(is_lit, blocks, 0), jnp.where(is_lit, items, 0), kinds, shown)
    )


def _describe_the_player(rules: Constants, game: Game) -> dict[str, Any]:
    body = game.body
    return {
        "inventory": game.inventory.astype(jnp.uint8),
        "armour": jnp.stack([game.armour, game.armour_enchantments]),
        "health": body.health,
        "levels": jnp.stack([body.food, body.drink, body.energy]).astype(jnp.uint8),
        "facing": game.facing - Action.LEFT,
        "floor": game.depth,
        "light": daylight(rules.day_length, game.time),
        "is_asleep": body.is_asleep,
        "is_resting": body.is_resting,
        "is_floor_cleared": ladders.is_cleared(rules, game),
        "is_necromancer_vulnerable": necromancer.is_vulnerable(rules, game),
    }


def _scale(player: dict[str, Any]) -> jax.Array:
    """Return the last 51 of the original's numbers."""
    floats = jax.tree.map(jnp.float32, player)
    counts = jnp.where(
        np.isin(INVENTORY, _ROOTED), jnp.sqrt(floats["inventory"]), floats["inventory"]
    )
    counts /= np.array([_DIVISORS.get(name, 10) for name in INVENTORY], np.float32)
    things, powers, spells = jnp.split(counts, list(map(INVENTORY.index, ("mana", "fireball"))))
    return jnp.hstack(
        [
            *(things, floats["health"] / 10, floats["levels"] / 10, powers),
            jax.nn.one_hot(player["facing"], 4, dtype=jnp.float32),
            *(floats["armour"][0] / 2, floats["armour"][1], floats["light"]),
            *(floats["is_asleep"], floats["is_resting"], spells, floats["floor"] / 10),
            *(floats["is_floor_cleared"], floats["is_necromancer_vulnerable"]),
        ]
    )
