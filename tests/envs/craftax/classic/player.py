"""A scripted player that sees the whole map, and sets out to earn all 22 achievements."""

import heapq

import numpy as np

from jaxenv.envs.craftax.classic.constants import kinds
from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS, ITEMS, SIDE, WALKABLE, Kind
from jaxenv.envs.craftax.names import Action, Block

STEPS = {Action.LEFT: (0, -1), Action.RIGHT: (0, 1), Action.UP: (-1, 0), Action.DOWN: (1, 0)}
TOOLS = {
    Block.TREE: None,
    Block.STONE: "wood_pickaxe",
    Block.COAL: "wood_pickaxe",
    Block.IRON: "stone_pickaxe",
    Block.DIAMOND: "iron_pickaxe",
}
SOURCES = {"wood": Block.TREE, "stone": Block.STONE, "coal": Block.COAL, "iron": Block.IRON}
# Each with all that it takes, a table and a furnace included.
PROJECTS = {
    "wood_pickaxe": {"wood": 4},
    "wood_sword": {"wood": 1},
    "stone_sword": {"wood": 4, "stone": 2},
    "stone_pickaxe": {"wood": 1, "stone": 1},
    "iron_pickaxe": {"wood": 4, "coal": 2, "iron": 2, "stone": 3},
    "iron_sword": {"wood": 1, "coal": 1, "iron": 1, "stone": 1},
}


class Player:
    """One decision, from a game of NumPy arrays and its blocks."""

    def __init__(self, env, game, blocks):
        self.game, self.body, self.blocks = game, game.body, blocks.tolist()
        self.here = int(game.place.row), int(game.place.column)
        self.ahead = beside(self.here, int(game.facing))
        self.has = dict(zip(ITEMS, game.inventory, strict=True))
        self.lacks = {name for i, name in enumerate(ACHIEVEMENTS) if not game.achievements >> i & 1}
        cells = zip(
            game.creatures.place.row.tolist(), game.creatures.place.column.tolist(), strict=True
        )
        each = zip(cells, kinds(env), game.creatures.is_present, strict=True)
        self.creatures = {cell: kind for cell, kind, is_present in each if is_present}

    def action(self):
        return next((each for each in self.wishes() if each is not None), Action.NOOP)

    def wishes(self):
        body, lacks, has = self.body, self.lacks, self.has
        yield self.hunt(Kind.ZOMBIE, reach=2)
        yield self.hunt(
            Kind.SKELETON, reach=25 if "defeat_skeleton" in lacks and has["stone_sword"] else 4
        )
        if body.drink < 9:
            yield self.use(Block.WATER, reach=2 if body.drink > 3 else 200)
        if body.food < 8:
            yield self.hunt(Kind.COW, reach=4 if body.food > 5 else 30)
        is_safe = body.health > 7 and Kind.ZOMBIE not in self.creatures.values()
        if body.energy < (7 if is_safe else 1):
            yield Action.SLEEP
        if "place_plant" in lacks:
            is_grass = self.block(self.ahead) == Block.GRASS
            yield Action.PLACE_PLANT if has["sapling"] and is_grass else self.use(Block.GRASS)
        for tool, needs in PROJECTS.items():
            if not has[tool]:
                yield self.craft(tool, needs)
        if "place_stone" in lacks:
            yield self.build(Action.PLACE_STONE) if has["stone"] else self.use(Block.STONE)
        if "collect_diamond" in lacks:
            yield self.use(Block.DIAMOND)
        if "eat_plant" in lacks and self.game.plants.age[0] > 570:
            yield self.use(Block.PLANT)
        if "defeat_skeleton" in lacks:
            yield self.use(Block.PATH)

    def craft(self, tool, needs):
        for item, count in needs.items():
            spent = {"wood": 2 * self.is_near(Block.TABLE), "stone": self.is_near(Block.FURNACE)}
            if self.has[item] + spent.get(item, 0) < count:
                return self.use(SOURCES[item])
        if not self.is_near(Block.TABLE):
            return self.build(Action.PLACE_TABLE) if self.has["wood"] > 2 else self.use(Block.TREE)
        if "iron" in needs and not self.is_near(Block.FURNACE):
            return self.build(Action.PLACE_FURNACE)
        return getattr(Action, f"MAKE_{tool.upper()}")

    def build(self, action):
        """Build ahead, or else find a cell to build on."""
        if self.block(self.ahead) in WALKABLE and self.ahead not in self.creatures:
            return action
        return self.approach(lambda cell: self.block(cell) in (*WALKABLE, Block.STONE), 200)

    def hunt(self, kind, reach):
        if kind not in self.creatures.values():
            return None
        return self.approach(lambda cell: self.creatures.get(cell) == kind, reach)

    def use(self, block, reach=200):
        return self.approach(lambda cell: self.block(cell) == block, reach)

    def approach(self, is_goal, reach):
        """Return the first action on the cheapest way to face a goal and work on it."""
        if is_goal(self.ahead):
            return Action.DO
        frontier = [(1, move, beside(self.here, move)) for move in STEPS]
        seen = {self.here}
        while frontier and frontier[0][0] <= reach:
            cost, first, cell = heapq.heappop(frontier)
            if cell in seen:
                continue
            seen.add(cell)
            if is_goal(cell):
                is_open = self.block(self.ahead) in WALKABLE and self.ahead not in self.creatures
                return Action.DO if first == self.game.facing and not is_open else first
            if (effort := self.effort(self.block(cell))) is not None:
                for move in STEPS:
                    heapq.heappush(frontier, (cost + effort, first, beside(cell, move)))
        return None

    def effort(self, block):
        if block in WALKABLE:
            return 1
        return 3 if block in TOOLS and (TOOLS[block] is None or self.has[TOOLS[block]]) else None

    def block(self, cell):
        is_inside = 0 <= cell[0] < SIDE and 0 <= cell[1] < SIDE
        return self.blocks[cell[0]][cell[1]] if is_inside else Block.OUT_OF_BOUNDS

    def is_near(self, block):
        around = np.indices((3, 3)).reshape(2, -1).T + self.here - 1
        return any(self.block(cell) == block for cell in around.tolist())


def beside(cell, move):
    return cell[0] + STEPS[move][0], cell[1] + STEPS[move][1]
