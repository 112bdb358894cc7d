"""A set of achievements as the bits of three words, and what each pays."""

from collections.abc import Iterable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax.full.names import ACHIEVEMENTS, INVENTORY
from jaxenv.specs import ranks

_WORDS = 3
_BASIC = ACHIEVEMENTS[: ACHIEVEMENTS.index("place_torch") + 1]
_INTERMEDIATE = (
    *("collect_sapphire", "collect_ruby", "make_diamond_pickaxe", "make_diamond_sword"),
    *("make_iron_armour", "make_diamond_armour", "enter_gnomish_mines", "enter_dungeon"),
    *("defeat_gnome_warrior", "defeat_gnome_archer", "defeat_orc_solider", "defeat_orc_mage"),
    *("eat_bat", "eat_snail", "find_bow", "fire_bow", "open_chest", "drink_potion"),
)
_VERY_ADVANCED = (
    *("enter_fire_realm", "enter_ice_realm", "enter_graveyard", "defeat_pigman"),
    *("defeat_fire_elemental", "defeat_frost_troll", "defeat_ice_elemental"),
    *("damage_necromancer", "defeat_necromancer"),
)
_ADVANCED = sorted({*ACHIEVEMENTS} - {*_BASIC, *_INTERMEDIATE, *_VERY_ADVANCED})
_PRIZES = {1: _BASIC, 3: _INTERMEDIATE, 5: _ADVANCED, 8: _VERY_ADVANCED}

# These are for having so many of a thing, however the player came by it.
_FOR_HAVING = {
    **{f"collect_{item}": (item, 1) for item in INVENTORY[: INVENTORY.index("sapling") + 1]},
    **{
        f"make_{material}_{tool}": (tool, grade)
        for tool in ("pickaxe", "sword")
        for grade, material in enumerate(("wood", "stone", "iron", "diamond"), 1)
    },
    "find_bow": ("bow", 1),
    "make_arrow": ("arrows", 1),
    "make_torch": ("torches", 1),
}


def as_words(names: Iterable[str | None]) -> np.ndarray:
    flags = np.isin(np.arange(32 * _WORDS), [ACHIEVEMENTS.index(name) for name in names if name])
    return np.packbits(flags, bitorder="little").view("<u4")


def tabulate(names: Sequence[str | None]) -> np.ndarray:
    """Return a row of words for each name."""
    return np.stack([as_words([name]) for name in names])


def as_flags(words: jax.Array) -> jax.Array:
    places = np.arange(32, dtype=np.uint32)
    return (words[:, None] >> places[None, :] & 1 == 1).ravel()[: len(ACHIEVEMENTS)]


def for_having(inventory: jax.Array) -> jax.Array:
    words = [jnp.uint32(0)] * _WORDS
    for name, (item, least) in _FOR_HAVING.items():
        word, bit = divmod(ACHIEVEMENTS.index(name), 32)
        words[word] |= jnp.uint32(inventory[INVENTORY.index(item)] >= least) << bit
    return jnp.stack(words)


def total_prize(words: jax.Array) -> jax.Array:
    prizes = sum(prize * ranks.ones(words & as_words(names)) for prize, names in _PRIZES.items())
    return jnp.sum(prizes, dtype=jnp.int32)
