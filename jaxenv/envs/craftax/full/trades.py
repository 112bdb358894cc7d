"""A trade is an action with a price or a condition: any but to move, `DO`, sleep or rest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest, union
from jaxenv.envs.craftax.full import achievements, ladders
from jaxenv.envs.craftax.full.constants import Constants
from jaxenv.envs.craftax.full.names import (
    ATTRIBUTES,
    FIRM_GROUND,
    MOST_OF_AN_ITEM,
    OPEN,
    POTIONS,
    Item,
)
from jaxenv.envs.craftax.full.state import Game, make_inventory
from jaxenv.envs.craftax.grid import is_any
from jaxenv.envs.craftax.names import Action, Block
from jaxenv.envs.craftax.places import Place


class Trade(NamedTuple):
    """What it spends, adds and upgrades to, and what it `needs` but does not spend.

    A need is the name of an item or of one of the `_circumstances`.
    """

    costs: Mapping[str, int] = {}
    needs: tuple[str, ...] = ()
    gives: Mapping[str, int] = {}
    upgrades: Mapping[str, int] = {}
    achievement: str | None = None


def _tools(tool: str, diamonds: int) -> dict[int, Trade]:
    recipes = {
        "WOOD": Trade({"wood": 1}, ("table",)),
        "STONE": Trade({"wood": 1, "stone": 1}, ("table",)),
        "IRON": Trade({"wood": 1, "stone": 1, "coal": 1, "iron": 1}, ("table", "furnace")),
        "DIAMOND": Trade({"wood": 1, "diamond": diamonds}, ("table",)),
    }
    return {
        getattr(Action, f"MAKE_{material}_{tool.upper()}"): trade._replace(upgrades={tool: grade})
        for grade, (material, trade) in enumerate(recipes.items(), 1)
    }


TRADES = {
    Action.PLACE_STONE: Trade({"stone": 1}, ("room_for_stone",), achievement="place_stone"),
    Action.PLACE_TABLE: Trade({"wood": 2}, ("room",), achievement="place_table"),
    Action.PLACE_FURNACE: Trade({"stone": 1}, ("room",), achievement="place_furnace"),
    Action.PLACE_PLANT: Trade({"sapling": 1}, ("room", "grass"), achievement="place_plant"),
    Action.PLACE_TORCH: Trade({"torches": 1}, ("room", "firm_ground"), achievement="place_torch"),
    **_tools("pickaxe", diamonds=3),
    **_tools("sword", diamonds=2),
    Action.MAKE_IRON_ARMOUR: Trade(
        {"iron": 3, "coal": 3}, ("table", "furnace", "lacks_armour"), achievement="make_iron_armour"
    ),
    Action.MAKE_DIAMOND_ARMOUR: Trade(
        {"diamond": 3}, ("table", "lacks_diamond_armour"), achievement="make_diamond_armour"
    ),
    Action.MAKE_ARROW: Trade({"wood": 1, "stone": 1}, ("table", "lacks_arrows"), {"arrows": 2}),
    Action.MAKE_TORCH: Trade({"wood": 1, "coal": 1}, ("table", "lacks_torches"), {"torches": 4}),
    Action.DESCEND: Trade(needs=("open_ladder_down",)),
    Action.ASCEND: Trade(needs=("ladder_up",)),
    Action.SHOOT_ARROW: Trade({"arrows": 1}, ("bow", "free_slot"), achievement="fire_bow"),
    Action.CAST_FIREBALL: Trade(
        {"mana": 2}, ("fireball", "free_slot"), achievement="cast_fireball"
    ),
    Action.CAST_ICEBALL: Trade({"mana": 2}, ("iceball", "free_slot"), achievement="cast_iceball"),
    Action.READ_BOOK: Trade({"books": 1}),
    Action.ENCHANT_SWORD: Trade({"mana": 9}, ("gem_table", "sword"), achievement="enchant_sword"),
    Action.ENCHANT_ARMOUR: Trade(
        {"mana": 9}, ("gem_table", "armour"), achievement="enchant_armour"
    ),
    Action.ENCHANT_BOW: Trade({"mana": 9}, ("gem_table", "bow")),
    **{
        Action.DRINK_POTION_RED + number: Trade({potion: 1}, achievement="drink_potion")
        for number, potion in enumerate(POTIONS)
    },
    **{
        Action.LEVEL_UP_DEXTERITY + number: Trade({"xp": 1}, (f"lacks_{name}",), {name: 1})
        for number, name in enumerate(ATTRIBUTES)
    },
}


def find_possible(rules: Constants, game: Game) -> dict[int, jax.Array]:
    """Return whether each trade can be done."""
    holds = _circumstances(rules, game)

    def is_possible(trade: Trade) -> jax.Array:
        return ~union(
            [
                *(game.has(item) < count for item, count in trade.costs.items()),
                *(game.has(item) >= grade for item, grade in trade.upgrades.items()),
                *(~holds[need] if need in holds else game.has(need) == 0 for need in trade.needs),
            ]
        )

    return {action: is_possible(trade) for action, trade in TRADES.items()}


def attempt(rules: Constants, game: Game, action: jax.Array) -> jax.Array:
    """Return the action if it is a trade that can be done, and else `NOOP`."""
    succeeds = union((action == each) & can for each, can in find_possible(rules, game).items())
    return jnp.where(succeeds, action, Action.NOOP)


def settle(game: Game, trade: jax.Array) -> Game:
    """Make the changes that `TRADES` lists."""
    every = [TRADES.get(action, Trade()) for action in range(Action.COUNT)]
    changes = np.stack(
        [make_inventory(**each.gives) - make_inventory(**each.costs) for each in every]
    )
    grades = np.stack([make_inventory(**each.upgrades) for each in every])
    inventory = jnp.maximum(
        game.inventory + take_nearest(changes, trade), take_nearest(grades, trade)
    )
    earned = take_nearest(achievements.tabulate([each.achievement for each in every]), trade)
    return game.replace(inventory=inventory, achievements=game.achievements | earned)


def _circumstances(rules: Constants, game: Game) -> dict[str, Any]:
    land, ahead = game.land, game.ahead
    block, underfoot = land.blocks.at(ahead), land.items.at(game.place)
    around = land.blocks.patch(game.place - Place(1, 1), 3, 3)
    is_bare, is_vacant = land.items.at(ahead) == Item.NONE, ~game.floor.creatures.at(ahead).any()
    has_room = is_any(block, *OPEN) & is_bare & is_vacant
    has_ruby, has_sapphire = game.has("ruby") > 0, game.has("sapphire") > 0
    return {
        "table": (around == Block.TABLE).any(),
        "furnace": (around == Block.FURNACE).any(),
        "room": has_room,
        "room_for_stone": has_room | ((block == Block.WATER) & is_vacant),
        "grass": block == Block.GRASS,
        "firm_ground": is_any(block, *FIRM_GROUND),
        "gem_table": (block == Block.FIRE_TABLE) & has_ruby
        | (block == Block.ICE_TABLE) & has_sapphire,
        "open_ladder_down": (underfoot == Item.LADDER_DOWN) & ladders.is_cleared(rules, game),
        "ladder_up": underfoot == Item.LADDER_UP,
        "free_slot": ~game.floor.player_projectiles.is_present.all(),
        "armour": (game.armour > 0).any(),
        "lacks_armour": (game.armour < 1).any(),
        "lacks_diamond_armour": (game.armour < 2).any(),
        **{f"lacks_{name}": game.has(name) < MOST_OF_AN_ITEM for name in ("arrows", "torches")},
        **{f"lacks_{name}": game.has(name) < jnp.int32(rules.max_attribute) for name in ATTRIBUTES},
    }
