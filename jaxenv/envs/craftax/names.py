"""What the game is made of, numbered and ordered as in the original."""


class Block:
    """No world holds `INVALID` or `WOOD`, but each has a channel in the observation."""

    INVALID, OUT_OF_BOUNDS, GRASS, WATER, STONE, TREE, WOOD, PATH, COAL = range(9)
    IRON, DIAMOND, TABLE, FURNACE, SAND, LAVA, PLANT, RIPE_PLANT = range(9, 17)
    COUNT = 17


class Action:
    """The four moves also name the directions."""

    NOOP, LEFT, RIGHT, UP, DOWN, DO, SLEEP = range(7)
    PLACE_STONE, PLACE_TABLE, PLACE_FURNACE, PLACE_PLANT = range(7, 11)
    MAKE_WOOD_PICKAXE, MAKE_STONE_PICKAXE, MAKE_IRON_PICKAXE = range(11, 14)
    MAKE_WOOD_SWORD, MAKE_STONE_SWORD, MAKE_IRON_SWORD = range(14, 17)
    COUNT = 17


class Kind:
    """What moves about in the world, beside the player."""

    ZOMBIE, COW, SKELETON, ARROW = range(4)
    COUNT = 4


ITEMS = (
    *("wood", "stone", "coal", "iron", "diamond", "sapling"),
    *("wood_pickaxe", "stone_pickaxe", "iron_pickaxe", "wood_sword", "stone_sword", "iron_sword"),
)
ACHIEVEMENTS = (
    *("collect_wood", "place_table", "eat_cow", "collect_sapling", "collect_drink"),
    *("make_wood_pickaxe", "make_wood_sword", "place_plant", "defeat_zombie", "collect_stone"),
    *("place_stone", "eat_plant", "defeat_skeleton", "make_stone_pickaxe", "make_stone_sword"),
    *("wake_up", "place_furnace", "collect_coal", "collect_iron", "collect_diamond"),
    *("make_iron_pickaxe", "make_iron_sword"),
)
# The most of each item, and of health, food, drink and energy.
FULL = 9

WALKABLE = Block.GRASS, Block.PATH, Block.SAND
