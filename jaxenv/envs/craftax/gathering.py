"""The action `DO`: to hit the creature ahead, or else to mine, drink or eat the block there."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.constants import Constants, kinds
from jaxenv.envs.craftax.names import FULL, Block, Kind
from jaxenv.envs.craftax.state import Game, first

# A block: the item that it gives, the tool that it needs, and the block that it leaves.
_MINES = {
    Block.TREE: ("wood", None, Block.GRASS),
    Block.STONE: ("stone", "wood_pickaxe", Block.PATH),
    Block.COAL: ("coal", "wood_pickaxe", Block.PATH),
    Block.IRON: ("iron", "stone_pickaxe", Block.PATH),
    Block.DIAMOND: ("diamond", "iron_pickaxe", Block.PATH),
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
        damage = jnp.maximum(damage, each * game.count(sword))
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
    left = block
    for mine, (item, tool, remains) in _MINES.items():
        mines = acts & (block == mine) & (tool is None or game.count(tool) > 0)
        game = game.gain(mines, **{item: 1}).earn(mines, f"collect_{item}")
        left = jnp.where(mines, remains, left)

    finds = acts & (block == Block.GRASS) & (roll < jnp.float32(rules.sapling_chance))
    game = game.gain(finds, sapling=1).earn(finds, "collect_sapling")

    drinks = acts & (block == Block.WATER)
    game = game.earn(drinks, "collect_drink").with_body(
        drink=jnp.minimum(game.body.drink + jnp.int32(drinks), FULL),
        thirst=jnp.where(drinks, 0, game.body.thirst),
    )

    game, eats = plants.harvest(rules, game, acts)
    return _eat(game.earn(eats, "eat_plant"), eats, _FOOD_IN_A_PLANT), left


def _eat(game: Game, eats: jax.Array, food: int) -> Game:
    return game.with_body(
        food=jnp.minimum(game.body.food + food * jnp.int32(eats), FULL),
        hunger=jnp.where(eats, 0, game.body.hunger),
    )
