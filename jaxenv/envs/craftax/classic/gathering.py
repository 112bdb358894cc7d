"""The action `DO`: to hit the creature ahead, or else to mine, drink or eat the block there."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import FULL, ITEMS, Kind
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.classic.trades import Trade, carry_out
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.slots import first


def _find(item: str, *tool: str) -> Trade:
    return Trade(f"collect_{item}", gives=(item,), tool=tool)


_FINDS = {
    Block.GRASS: _find("sapling"),
    Block.TREE: _find("wood"),
    Block.STONE: _find("stone", "wood_pickaxe"),
    Block.COAL: _find("coal", "wood_pickaxe"),
    Block.IRON: _find("iron", "stone_pickaxe"),
    Block.DIAMOND: _find("diamond", "iron_pickaxe"),
}
_SWORDS = {"wood_sword": 2, "stone_sword": 3, "iron_sword": 5}
_KILLS = {Kind.ZOMBIE: "defeat_zombie", Kind.COW: "eat_cow", Kind.SKELETON: "defeat_skeleton"}
_FOOD_IN_A_COW, _FOOD_IN_A_PLANT = 6, 4


def attack(rules: Constants, game: Game, acts: jax.Array) -> tuple[Game, jax.Array]:
    """Return the game after a blow, and whether a creature was there to take it."""
    creatures, kind = game.creatures, kinds(rules)
    is_ahead = creatures.place.is_at(game.ahead)
    in_reach = acts & is_ahead & creatures.is_present
    is_hit = jnp.concatenate([first(in_reach[kind == each]) for each in _KILLS])
    damage = jnp.int32(1)
    for sword, each in _SWORDS.items():
        damage = jnp.maximum(damage, each * game.inventory[ITEMS.index(sword)])
    health = jnp.where(is_hit, jnp.maximum(creatures.health - damage, 0), creatures.health)
    dies = is_hit & (health == 0)
    creatures = creatures.replace(
        health=health,
        # As in the original, this also brings back those that left with health to spare.
        is_present=jnp.where(acts, health > 0, creatures.is_present),
        is_in_the_way=creatures.is_in_the_way & ~(is_ahead & dies.any()),
    )
    game = game.replace(creatures=creatures)
    for each, achievement in _KILLS.items():
        game = game.earn(dies[kind == each].any(), achievement)
    return _eat(game, dies[kind == Kind.COW].any(), _FOOD_IN_A_COW), in_reach.any()


def gather(
    rules: Constants, game: Game, acts: jax.Array, block: jax.Array, roll: jax.Array
) -> tuple[Game, jax.Array]:
    """Return the game after work on the `block` ahead, and what that block becomes."""
    is_lucky = (block != Block.GRASS) | (roll < jnp.float32(rules.sapling_chance))
    game, finds = carry_out(game, _FINDS, block, acts & is_lucky)
    ground = jnp.where(is_any(block, Block.GRASS, Block.TREE), jnp.int32(Block.GRASS), Block.PATH)

    drinks = acts & (block == Block.WATER)
    game = game.earn(drinks, "collect_drink").with_body(
        drink=jnp.minimum(game.body.drink + jnp.int32(drinks), FULL),
        thirst=jnp.where(drinks, 0, game.body.thirst),
    )

    plants, eats = game.plants.harvest(acts, game.ahead, rules.ripening_steps)
    game = _eat(game.replace(plants=plants).earn(eats, "eat_plant"), eats, _FOOD_IN_A_PLANT)
    return game, jnp.where(finds, ground, block)


def _eat(game: Game, eats: jax.Array, food: int) -> Game:
    return game.with_body(
        food=jnp.minimum(game.body.food + food * jnp.int32(eats), FULL),
        hunger=jnp.where(eats, 0, game.body.hunger),
    )
