"""The action `DO`: to hit the creature ahead, or else to work on the block there."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax.full import combat, necromancer
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.luck import FullLuck
from jaxenv.envs.craftax.full.names import SIDE
from jaxenv.envs.craftax.full.state import Game, make_inventory
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Block


class _Find(NamedTuple):
    """What a block gives, the grade of pickaxe that it needs, and what it leaves."""

    item: str | None = None
    pickaxe: int = 0
    rest: int = Block.PATH


_FINDS = {
    Block.TREE: _Find("wood", rest=Block.GRASS),
    Block.FIRE_TREE: _Find("wood", rest=Block.FIRE_GRASS),
    Block.ICE_SHRUB: _Find("wood", rest=Block.ICE_GRASS),
    Block.STONE: _Find("stone", 1),
    Block.STALAGMITE: _Find("stone", 1),
    Block.COAL: _Find("coal", 1),
    Block.IRON: _Find("iron", 2),
    Block.DIAMOND: _Find("diamond", 3),
    Block.SAPPHIRE: _Find("sapphire", 4),
    Block.RUBY: _Find("ruby", 4),
    **dict.fromkeys((Block.TABLE, Block.FURNACE, Block.CHEST), _Find()),
}
_EVERY_FIND = [_FINDS.get(block, _Find(pickaxe=2**30)) for block in range(Block.COUNT)]
_SPRINGS = Block.WATER, Block.FOUNTAIN
_FOOD_IN_MEAT, _FOOD_IN_A_PLANT = 6, 4
# The floors whose first chest has one more thing.
_BOW_FLOOR, _BOOK_FLOORS = 1, (3, 4)


def work(rules: Constants, game: Game, luck: FullLuck) -> Game:
    is_hit = game.floor.creatures.at(game.ahead)
    game, has_meat = combat.strike(game, is_hit, combat.sword_damage(game), eats=True)
    game, block = _eat(game, has_meat, _FOOD_IN_MEAT), game.land.blocks.at(game.ahead)
    block = jnp.where(is_hit.any(), Block.INVALID, block)

    game = _mine(_open(game, block == Block.CHEST, luck.loot), block)
    is_lucky = luck.common.sapling < jnp.float32(rules.sapling_chance)
    game = game.gain(sapling=(block == Block.GRASS) & is_lucky)
    drinks = is_any(block, *_SPRINGS)
    game = game.earn(drinks, "collect_drink").with_body(
        drink=jnp.minimum(game.body.drink + jnp.int32(drinks), game.most_of_a_need),
        thirst=jnp.where(drinks, 0, game.body.thirst),
    )
    plants, eats = game.plants.harvest(block == Block.PLANT, game.ahead, rules.ripening_steps)
    game = _eat(game.replace(plants=plants).earn(eats, "eat_plant"), eats, _FOOD_IN_A_PLANT)
    is_his = (block == Block.NECROMANCER) & necromancer.is_vulnerable(rules, game)
    return necromancer.wound(game, is_his)


def has_a_use(rules: Constants, game: Game) -> jax.Array:
    """Return whether `work` could change anything."""
    block = game.land.blocks.at(game.ahead)
    return (
        game.floor.creatures.at(game.ahead).any()
        | _can_mine(game, block)
        | is_any(block, Block.GRASS, *_SPRINGS)
        | game.plants.harvest(block == Block.PLANT, game.ahead, rules.ripening_steps)[1]
        | (block == Block.NECROMANCER) & necromancer.is_vulnerable(rules, game)
    )


def _can_mine(game: Game, block: jax.Array) -> jax.Array:
    grades = np.array([each.pickaxe for each in _EVERY_FIND], np.int32)
    return game.has("pickaxe") >= take_nearest(grades, block)


def _mine(game: Game, block: jax.Array) -> Game:
    gains = np.stack([make_inventory(**{x.item: 1} if x.item else {}) for x in _EVERY_FIND])
    rest = take_nearest(np.array([each.rest for each in _EVERY_FIND], np.int32), block)
    mines = _can_mine(game, block)
    game = game.replace(inventory=game.inventory + jnp.where(mines, take_nearest(gains, block), 0))
    return game.with_land(blocks=game.land.blocks.put_if(mines, game.ahead, rest))


def _open(game: Game, happens: jax.Array, loot: jax.Array) -> Game:
    """A tool from a chest takes the place of a worse one."""
    loot, is_tool = jnp.where(happens, loot, 0), make_inventory(pickaxe=1, sword=1) > 0
    inventory = jnp.where(is_tool, jnp.maximum(game.inventory, loot), game.inventory + loot)
    is_first = happens & ~game.floor.has_opened_a_chest
    game = game.replace(inventory=inventory).gain(
        bow=is_first & (game.depth == _BOW_FLOOR) & (game.has("bow") == 0),
        books=is_first & is_any(game.depth, *_BOOK_FLOORS),
    )
    # As in the original, to work on the top or left edge reaches a chest on the far one.
    is_reached = game.land.blocks.at(game.ahead.wrap(SIDE, SIDE)) == Block.CHEST
    game = game.with_floor(has_opened_a_chest=game.floor.has_opened_a_chest | is_reached)
    return game.earn(happens, "open_chest")


def _eat(game: Game, eats: jax.Array, food: int) -> Game:
    return game.with_body(
        food=jnp.minimum(game.body.food + food * jnp.int32(eats), game.most_of_a_need),
        hunger=jnp.where(eats, 0, game.body.hunger),
    )
