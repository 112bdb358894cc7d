"""What only the full game is made of, numbered and ordered as in the original."""

from typing import Any

from jaxenv.envs.craftax.names import CLASSIC_ACHIEVEMENTS, Block

SIDE, FLOORS = 48, 9
GRAVEYARD = FLOORS - 1


class Item:
    """What may lie on a block. No world holds `LADDER_DOWN_BLOCKED`, but it has a channel."""

    NONE, TORCH, LADDER_DOWN, LADDER_UP, LADDER_DOWN_BLOCKED = range(5)
    COUNT = 5


class Role:
    """A creature's or a projectile's kind is its role, plus its species from 0 to 7."""

    MELEE, PASSIVE, RANGED, MOB_PROJECTILE, PLAYER_PROJECTILE = range(0, 40, 8)
    SPECIES, KINDS = 8, 40

    @classmethod
    def of(cls, kind: Any) -> Any:
        return kind & -cls.SPECIES


class Projectile:
    ARROW, DAGGER, FIREBALL, ICEBALL, ARROW2, SLIMEBALL, FIREBALL2, ICEBALL2 = range(8)


class Element:
    """An enchantment, and the place of each part in a damage or a defence."""

    PHYSICAL, FIRE, ICE = range(3)


POTIONS = tuple(f"{colour}_potion" for colour in ("red", "green", "blue", "pink", "cyan", "yellow"))
ATTRIBUTES = "dexterity", "strength", "intelligence"
SPELLS = "fireball", "iceball"
# All that the player has some number of. That of a pickaxe or a sword is its grade, from 1 for wood
# to 4 for diamond, and that of an enchantment is its `Element`.
INVENTORY = (
    *("wood", "stone", "coal", "iron", "diamond", "sapphire", "ruby", "sapling", "torches"),
    *("arrows", "books", "pickaxe", "sword", "sword_enchantment", "bow_enchantment", "bow"),
    *(*POTIONS, "mana", "xp", *ATTRIBUTES, *SPELLS),
)
MOST_OF_AN_ITEM = 99
ARMOUR_PIECES = 4

ACHIEVEMENTS = (
    *(*CLASSIC_ACHIEVEMENTS, "make_arrow", "make_torch", "place_torch", "make_diamond_sword"),
    *("make_iron_armour", "make_diamond_armour", "enter_gnomish_mines", "enter_dungeon"),
    *("enter_sewers", "enter_vault", "enter_troll_mines", "enter_fire_realm", "enter_ice_realm"),
    *("enter_graveyard", "defeat_gnome_warrior", "defeat_gnome_archer", "defeat_orc_solider"),
    *("defeat_orc_mage", "defeat_lizard", "defeat_kobold", "defeat_troll", "defeat_deep_thing"),
    *("defeat_pigman", "defeat_fire_elemental", "defeat_frost_troll", "defeat_ice_elemental"),
    *("damage_necromancer", "defeat_necromancer", "eat_bat", "eat_snail", "find_bow", "fire_bow"),
    *("collect_sapphire", "learn_fireball", "cast_fireball", "learn_iceball", "cast_iceball"),
    *("collect_ruby", "make_diamond_pickaxe", "open_chest", "drink_potion", "enchant_sword"),
    *("enchant_armour", "defeat_knight", "defeat_archer"),
)

# Creatures appear on the first, and torches stand on the second too. The third is any dry ground.
SPAWNING_GROUND = Block.GRASS, Block.PATH, Block.FIRE_GRASS, Block.ICE_GRASS
FIRM_GROUND = *SPAWNING_GROUND, Block.SAND
GROUND = *FIRM_GROUND, Block.DARKNESS, Block.ICE_SHRUB
OPEN = *GROUND, Block.WATER, Block.LAVA
GRAVES = Block.GRAVE, Block.GRAVE2, Block.GRAVE3
