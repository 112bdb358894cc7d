"""What only Craftax-Classic is made of, ordered as in the original."""

from jaxenv.envs.craftax.names import CLASSIC_ACHIEVEMENTS, Block


class Kind:
    """What moves about in the world, beside the player."""

    ZOMBIE, COW, SKELETON, ARROW = range(4)
    COUNT = 4


SIDE = 64
ACHIEVEMENTS = CLASSIC_ACHIEVEMENTS
ITEMS = (
    *("wood", "stone", "coal", "iron", "diamond", "sapling"),
    *("wood_pickaxe", "stone_pickaxe", "iron_pickaxe", "wood_sword", "stone_sword", "iron_sword"),
)
# The most of each item, and of health, food, drink and energy.
FULL = 9

WALKABLE = Block.GRASS, Block.PATH, Block.SAND
