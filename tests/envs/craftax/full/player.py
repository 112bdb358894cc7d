"""A scripted player that sees its whole floor, and sets out to earn all 67 achievements.

It takes no care of itself, so whoever runs it must keep it `healed`.
"""

import heapq

import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax.full import bestiary
from jaxenv.envs.craftax.full.names import (
    ACHIEVEMENTS,
    GRAVEYARD,
    GROUND,
    INVENTORY,
    POTIONS,
    SIDE,
    Item,
    Role,
)
from jaxenv.envs.craftax.full.trades import TRADES
from jaxenv.envs.craftax.names import Action, Block
from tests.envs.craftax.classic.player import STEPS, beside

PICKAXES = {
    **dict.fromkeys((Block.TREE, Block.FIRE_TREE, Block.TABLE, Block.FURNACE, Block.CHEST), 0),
    **dict.fromkeys((Block.STONE, Block.STALAGMITE, Block.COAL), 1),
    Block.IRON: 2,
    Block.DIAMOND: 3,
    Block.SAPPHIRE: 4,
    Block.RUBY: 4,
}
# In the order in which it gathers them, with as many as it likes to have.
SUPPLIES = {
    "wood": (Block.TREE, 24),
    "stone": (Block.STONE, 8),
    "coal": (Block.COAL, 6),
    "iron": (Block.IRON, 5),
    "diamond": (Block.DIAMOND, 3),
    "sapphire": (Block.SAPPHIRE, 2),
    "ruby": (Block.RUBY, 2),
}
PROJECTS = (
    *(f"make_{material}_pickaxe" for material in ("wood", "stone", "iron", "diamond")),
    *(f"make_{material}_sword" for material in ("wood", "stone", "iron", "diamond")),
    *("make_arrow", "make_torch", "make_iron_armour", "make_diamond_armour"),
)
LIQUIDS = Block.WATER, Block.LAVA


def healed(health):
    """No one step takes this much, and each ends by lowering it to the most that there can be."""
    return jnp.full_like(health, 200)


class Player:
    """One decision, from a game of NumPy arrays, its floor's blocks and items, and its mask."""

    def __init__(self, game, blocks, items, earned, is_useful):
        self.game, self.is_useful = game, is_useful
        self.blocks, self.rows, self.items = blocks, blocks.tolist(), items
        self.here = int(game.place.row), int(game.place.column)
        self.ahead = beside(self.here, int(game.facing))
        self.has = dict(zip(INVENTORY, game.inventory, strict=True))
        self.lacks = {name for name, has in zip(ACHIEVEMENTS, earned, strict=True) if not has}
        creatures = game.floor.creatures
        cells = zip(creatures.place.row.tolist(), creatures.place.column.tolist(), strict=True)
        each = zip(cells, creatures.kind, creatures.is_present, strict=True)
        self.creatures = {cell: kind for cell, kind, is_present in each if is_present}

    def action(self):
        return next((each for each in self.wishes() if each is not None), Action.NOOP)

    def wishes(self):
        yield from self.take_chances()
        yield from self.equip()
        yield from self.live_off_the_land() if self.game.depth == 0 else self.explore()
        yield from self.fight()
        if self.game.depth == GRAVEYARD:
            yield self.use(Block.NECROMANCER)
        elif self.is_useful[Action.DESCEND]:
            yield Action.DESCEND
        else:
            yield self.enter(self.items == Item.LADDER_DOWN)

    def take_chances(self):
        for action, trade in TRADES.items():
            if self.is_useful[action] and trade.achievement in self.lacks:
                yield action
        for action in Action.READ_BOOK, Action.LEVEL_UP_STRENGTH, Action.LEVEL_UP_DEXTERITY:
            if self.is_useful[action]:
                yield action

    def equip(self):
        for project in filter(self.lacks.__contains__, PROJECTS):
            trade = TRADES[action := getattr(Action, project.upper())]
            if self.is_useful[action]:
                yield action
            has_table, has_furnace = self.is_near(Block.TABLE), self.is_near(Block.FURNACE)
            builds_furnace = "furnace" in trade.needs and not has_furnace
            costs = {"wood": 0, "stone": 0} | dict(trade.costs)
            costs["wood"] += 2 * (not has_table)
            costs["stone"] += builds_furnace
            if all(self.has[item] >= count for item, count in costs.items()):
                yield self.build(Action.PLACE_FURNACE if has_table else Action.PLACE_TABLE)
        for item, (block, count) in SUPPLIES.items():
            if self.has[item] < count and self.has["pickaxe"] >= PICKAXES[block]:
                yield self.use(block)

    def live_off_the_land(self):
        lacks = self.lacks
        if "place_plant" in lacks:
            yield self.use(Block.GRASS)
        if "collect_drink" in lacks:
            yield self.use(Block.WATER)
        for action in Action.PLACE_STONE, Action.PLACE_FURNACE, Action.PLACE_TORCH:
            trade = TRADES[action]
            if trade.achievement in lacks and all(map(self.has.get, trade.costs)):
                yield self.build(action)
        if "wake_up" in lacks and self.is_useful[Action.SLEEP]:
            yield Action.SLEEP
        if "eat_plant" in lacks:
            yield self.use(Block.PLANT)

    def explore(self):
        lacks, has = self.lacks, self.has
        wants_potion = "drink_potion" in lacks and not any(map(has.get, POTIONS))
        if wants_potion or not self.game.floor.has_opened_a_chest:
            yield self.use(Block.CHEST)
        if lacks & {"enchant_sword", "enchant_armour"}:
            for gem, table in ("sapphire", Block.ICE_TABLE), ("ruby", Block.FIRE_TABLE):
                if has[gem]:
                    yield self.use(table)

    def fight(self):
        depth, monster = self.game.depth, bestiary.MONSTER_SPECIES[self.game.depth]
        kinds = (
            Role.PASSIVE + bestiary.PASSIVE_SPECIES[depth],
            Role.MELEE + monster,
            Role.RANGED + monster,
        )
        wanted = {kind for kind in kinds if bestiary.CREATURES[kind].achievement in self.lacks}
        if (depth and self.game.floor.kills < 8) or depth == GRAVEYARD:
            wanted |= {kind for kind in range(Role.MOB_PROJECTILE) if kind & -8 != Role.PASSIVE}
        prey = np.zeros((SIDE, SIDE), bool)
        for cell, kind in self.creatures.items():
            prey[cell] = kind in wanted
        yield self.approach(prey)
        if wanted and depth != GRAVEYARD:
            # Monsters appear ten cells away, so it goes that far from where they would.
            swims = all(bestiary.CREATURES[kind].habitat == bestiary.WATER for kind in wanted)
            homes = np.pad(
                self.blocks == Block.WATER if swims else np.isin(self.blocks, GROUND), 10
            )
            posts = (
                homes[20:, 10:-10] | homes[:-20, 10:-10] | homes[10:-10, 20:] | homes[10:-10, :-20]
            )
            yield self.enter(posts)
            yield Action.NOOP

    def build(self, action):
        """Build ahead, or else find a cell to build on."""
        if self.is_useful[action]:
            return action
        is_bare = np.isin(self.blocks, (Block.GRASS, Block.PATH, Block.STONE)) & (self.items == 0)
        return self.approach(is_bare)

    def use(self, block):
        return self.approach(self.blocks == block)

    def approach(self, goals):
        """Return the first action on the cheapest way to face a goal and work on it."""
        if self.block(self.ahead) != Block.OUT_OF_BOUNDS and goals[self.ahead]:
            return Action.DO
        return self.head_for(goals)

    def enter(self, goals):
        goals = goals & np.isin(self.blocks, GROUND)
        return None if goals[self.here] else self.head_for(goals)

    def head_for(self, goals):
        frontier = [(1, move, beside(self.here, move)) for move in STEPS] * bool(goals.any())
        seen = {self.here}
        while frontier:
            cost, first, cell = heapq.heappop(frontier)
            if cell in seen or (block := self.block(cell)) == Block.OUT_OF_BOUNDS:
                continue
            seen.add(cell)
            if goals[cell]:
                return self.force(first)
            if (effort := self.effort(block)) is not None:
                for move in STEPS:
                    heapq.heappush(frontier, (cost + effort, first, beside(cell, move)))
        return None

    def force(self, move):
        """Return a move, or the action that clears its way. A stone bridges water or lava."""
        if move != self.game.facing or self.is_useful[move]:
            return move
        is_wet = self.block(self.ahead) in LIQUIDS and self.ahead not in self.creatures
        return Action.PLACE_STONE if is_wet else Action.DO

    def effort(self, block):
        if block in GROUND:
            return 1
        if block in LIQUIDS:
            return 4 if self.has["stone"] else None
        return 3 if self.has["pickaxe"] >= PICKAXES.get(block, 5) else None

    def block(self, cell):
        is_inside = 0 <= cell[0] < SIDE and 0 <= cell[1] < SIDE
        return self.rows[cell[0]][cell[1]] if is_inside else Block.OUT_OF_BOUNDS

    def is_near(self, block):
        around = np.indices((3, 3)).reshape(2, -1).T + self.here - 1
        return any(self.block(cell) == block for cell in around.tolist())
