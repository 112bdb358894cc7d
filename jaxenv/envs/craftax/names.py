"""What the games are made of, numbered as in the originals. Classic has the first of each list."""


class Block:
    """Each has a channel in the observation, even those that no world holds, such as `WOOD`."""

    INVALID, OUT_OF_BOUNDS, GRASS, WATER, STONE, TREE, WOOD, PATH, COAL = range(9)
    IRON, DIAMOND, TABLE, FURNACE, SAND, LAVA, PLANT, RIPE_PLANT = range(9, 17)
    IN_CLASSIC = 17
    WALL, DARKNESS, WALL_MOSS, STALAGMITE, SAPPHIRE, RUBY, CHEST, FOUNTAIN = range(17, 25)
    FIRE_GRASS, ICE_GRASS, GRAVEL, FIRE_TREE, ICE_SHRUB, FIRE_TABLE, ICE_TABLE = range(25, 32)
    NECROMANCER, GRAVE, GRAVE2, GRAVE3, NECROMANCER_VULNERABLE = range(32, 37)
    COUNT = 37


class Action:
    """The four moves also name the directions."""

    NOOP, LEFT, RIGHT, UP, DOWN, DO, SLEEP = range(7)
    PLACE_STONE, PLACE_TABLE, PLACE_FURNACE, PLACE_PLANT = range(7, 11)
    MAKE_WOOD_PICKAXE, MAKE_STONE_PICKAXE, MAKE_IRON_PICKAXE = range(11, 14)
    MAKE_WOOD_SWORD, MAKE_STONE_SWORD, MAKE_IRON_SWORD = range(14, 17)
    IN_CLASSIC = 17
    REST, DESCEND, ASCEND, MAKE_DIAMOND_PICKAXE, MAKE_DIAMOND_SWORD = range(17, 22)
    MAKE_IRON_ARMOUR, MAKE_DIAMOND_ARMOUR, SHOOT_ARROW, MAKE_ARROW = range(22, 26)
    CAST_FIREBALL, CAST_ICEBALL, PLACE_TORCH = range(26, 29)
    DRINK_POTION_RED, DRINK_POTION_GREEN, DRINK_POTION_BLUE = range(29, 32)
    DRINK_POTION_PINK, DRINK_POTION_CYAN, DRINK_POTION_YELLOW = range(32, 35)
    READ_BOOK, ENCHANT_SWORD, ENCHANT_ARMOUR, MAKE_TORCH = range(35, 39)
    LEVEL_UP_DEXTERITY, LEVEL_UP_STRENGTH, LEVEL_UP_INTELLIGENCE, ENCHANT_BOW = range(39, 43)
    COUNT = 43


CLASSIC_ACHIEVEMENTS = (
    *("collect_wood", "place_table", "eat_cow", "collect_sapling", "collect_drink"),
    *("make_wood_pickaxe", "make_wood_sword", "place_plant", "defeat_zombie", "collect_stone"),
    *("place_stone", "eat_plant", "defeat_skeleton", "make_stone_pickaxe", "make_stone_sword"),
    *("wake_up", "place_furnace", "collect_coal", "collect_iron", "collect_diamond"),
    *("make_iron_pickaxe", "make_iron_sword"),
)
