"""Making tools, and placing blocks."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax import plants
from jaxenv.envs.craftax.names import WALKABLE, Action, Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.state import Game
from jaxenv.envs.craftax.world import is_any

_WOOD = {"wood": 1}
_STONE = {"wood": 1, "stone": 1}
_IRON = {"wood": 1, "stone": 1, "coal": 1, "iron": 1}
# An action: the tool that it makes, and its cost. All need a table, and iron needs a furnace too.
_RECIPES = {
    Action.MAKE_WOOD_PICKAXE: ("wood_pickaxe", _WOOD),
    Action.MAKE_STONE_PICKAXE: ("stone_pickaxe", _STONE),
    Action.MAKE_IRON_PICKAXE: ("iron_pickaxe", _IRON),
    Action.MAKE_WOOD_SWORD: ("wood_sword", _WOOD),
    Action.MAKE_STONE_SWORD: ("stone_sword", _STONE),
    Action.MAKE_IRON_SWORD: ("iron_sword", _IRON),
}

_OPEN = *WALKABLE, Block.LAVA
# An action: its achievement, the block that it places, its cost, and the blocks that it may cover.
_BUILDINGS = {
    Action.PLACE_STONE: ("place_stone", Block.STONE, {"stone": 1}, (*_OPEN, Block.WATER)),
    Action.PLACE_TABLE: ("place_table", Block.TABLE, {"wood": 2}, _OPEN),
    Action.PLACE_FURNACE: ("place_furnace", Block.FURNACE, {"stone": 1}, _OPEN),
    Action.PLACE_PLANT: ("place_plant", Block.PLANT, {"sapling": 1}, (Block.GRASS,)),
}
_AROUND = np.int32([(row, column) for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column])


def make(game: Game, action: jax.Array) -> Game:
    around = game.world.at(game.place + Place(*_AROUND.T))
    has_table, has_furnace = (around == Block.TABLE).any(), (around == Block.FURNACE).any()
    before = game
    for choice, (tool, cost) in _RECIPES.items():
        is_equipped = has_table & has_furnace if "iron" in cost else has_table
        makes = (action == choice) & is_equipped & _affords(before, cost)
        game = game.gain(makes, **_spent(cost), **{tool: 1}).earn(makes, f"make_{tool}")
    return game


def place(game: Game, action: jax.Array, block: jax.Array) -> tuple[Game, jax.Array]:
    """Return the game after building on the `block` ahead, and what that block becomes."""
    before, is_free, built = game, ~game.creatures.block(game.ahead), block
    for choice, (achievement, building, cost, grounds) in _BUILDINGS.items():
        builds = (action == choice) & is_free & is_any(block, *grounds) & _affords(before, cost)
        game = game.gain(builds, **_spent(cost)).earn(builds, achievement)
        built = jnp.where(builds, building, built)
    return plants.sow(game, (built == Block.PLANT) & (block != Block.PLANT)), built


def _affords(game: Game, cost: dict[str, int]) -> jax.Array:
    enough = jnp.bool_(True)
    for item, count in cost.items():
        enough &= game.count(item) >= count
    return enough


def _spent(cost: dict[str, int]) -> dict[str, int]:
    return {item: -count for item, count in cost.items()}
