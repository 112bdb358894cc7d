"""Making tools, and placing blocks."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.classic.names import WALKABLE
from jaxenv.envs.craftax.classic.state import Game
from jaxenv.envs.craftax.classic.trades import Trade, carry_out
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import Place


def _recipe(tool: str, *costs: str) -> Trade:
    return Trade(f"make_{tool}", gives=(tool,), costs=costs)


_RECIPES = {
    Action.MAKE_WOOD_PICKAXE: _recipe("wood_pickaxe", "wood"),
    Action.MAKE_STONE_PICKAXE: _recipe("stone_pickaxe", "wood", "stone"),
    Action.MAKE_IRON_PICKAXE: _recipe("iron_pickaxe", "wood", "stone", "coal", "iron"),
    Action.MAKE_WOOD_SWORD: _recipe("wood_sword", "wood"),
    Action.MAKE_STONE_SWORD: _recipe("stone_sword", "wood", "stone"),
    Action.MAKE_IRON_SWORD: _recipe("iron_sword", "wood", "stone", "coal", "iron"),
}
_PRICES = {
    Action.PLACE_STONE: Trade("place_stone", costs=("stone",)),
    Action.PLACE_TABLE: Trade("place_table", costs=("wood", "wood")),
    Action.PLACE_FURNACE: Trade("place_furnace", costs=("stone",)),
    Action.PLACE_PLANT: Trade("place_plant", costs=("sapling",)),
}
# An action: the block that it places, and the blocks that it may cover.
_BUILDINGS = {
    Action.PLACE_STONE: (Block.STONE, (*WALKABLE, Block.LAVA, Block.WATER)),
    Action.PLACE_TABLE: (Block.TABLE, (*WALKABLE, Block.LAVA)),
    Action.PLACE_FURNACE: (Block.FURNACE, (*WALKABLE, Block.LAVA)),
    Action.PLACE_PLANT: (Block.PLANT, (Block.GRASS,)),
}


def make(game: Game, action: jax.Array) -> Game:
    """Each tool needs a table on one of the eight cells around, and iron needs a furnace too."""
    around = game.world.patch(game.place - Place(1, 1), 3, 3)
    is_iron = is_any(action, Action.MAKE_IRON_PICKAXE, Action.MAKE_IRON_SWORD)
    is_equipped = (around == Block.TABLE).any() & ((around == Block.FURNACE).any() | ~is_iron)
    return carry_out(game, _RECIPES, action, is_equipped)[0]


def place(game: Game, action: jax.Array, block: jax.Array) -> tuple[Game, jax.Array]:
    """Return the game after building on the `block` ahead, and what that block becomes."""
    wanted = block
    for choice, (building, grounds) in _BUILDINGS.items():
        wanted = jnp.where((action == choice) & is_any(block, *grounds), building, wanted)
    has_room = (wanted != block) & ~game.creatures.obstruct(game.ahead)
    game, builds = carry_out(game, _PRICES, action, has_room)
    plants = game.plants.sow(builds & (wanted == Block.PLANT), game.ahead)
    return game.replace(plants=plants), jnp.where(builds, wanted, block)
