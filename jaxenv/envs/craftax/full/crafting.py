"""Placing blocks and torches, and making armour. `trades` has already taken the price."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.full.landscapes import TORCH_REACH
from jaxenv.envs.craftax.full.names import SIDE, Item
from jaxenv.envs.craftax.full.state import Game
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.slots import first

_BUILDINGS = {
    Action.PLACE_STONE: Block.STONE,
    Action.PLACE_TABLE: Block.TABLE,
    Action.PLACE_FURNACE: Block.FURNACE,
    Action.PLACE_PLANT: Block.PLANT,
}


def place(game: Game, trade: jax.Array) -> Game:
    block = sum(
        jnp.where(trade == action, each, jnp.int32(0)) for action, each in _BUILDINGS.items()
    )
    game = game.with_land(blocks=game.land.blocks.put_if(block != 0, game.ahead, block))
    game = game.replace(plants=game.plants.sow(trade == Action.PLACE_PLANT, game.ahead))
    return only_if(trade == Action.PLACE_TORCH, _place_a_torch, game)


def make_armour(game: Game, trade: jax.Array) -> Game:
    """The first piece that is worse gives way to the new one."""
    grade = jnp.int32(trade == Action.MAKE_IRON_ARMOUR) + 2 * jnp.int32(
        trade == Action.MAKE_DIAMOND_ARMOUR
    )
    return game.replace(armour=jnp.where(first(game.armour < grade), grade, game.armour))


def _place_a_torch(game: Game) -> Game:
    return game.with_land(
        items=game.land.items.put(cells.one(SIDE, game.ahead), Item.TORCH),
        light=game.land.light.put(cells.disc(SIDE, game.ahead, TORCH_REACH), 1),
    )
