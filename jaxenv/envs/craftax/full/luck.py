"""The random draws of one step, beyond those that Classic has too."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.full.names import INVENTORY, POTIONS
from jaxenv.envs.craftax.luck import FIXED_WORDS, Luck
from jaxenv.ops import computed_once, draws

_WORDS_FOR_LOOT = 5
# What a chest may hold, in five independent draws: each thing's chance, and its fewest and most.
# A tool's number is its grade.
_LOOT = (
    [("torches", 0.6, 4, 7)],
    [("arrows", 0.25, 1, 4)],
    [(potion, 0.5 / len(POTIONS), 1, 2) for potion in POTIONS],
    [
        *(("coal", 0.18, 1, 3), ("iron", 0.18, 1, 2), ("diamond", 0.09, 1, 1)),
        *(("sapphire", 0.075, 1, 1), ("ruby", 0.075, 1, 1)),
    ],
    [
        (tool, chance, grade, grade)
        for tool in ("pickaxe", "sword")
        for grade, chance in enumerate((0.04, 0.03, 0.02, 0.01), 1)
    ],
)


class FullLuck(NamedTuple):
    """`loot` is the inventory of a chest. `choice` is a roll for a spell or a piece of armour."""

    common: Luck
    loot: jax.Array
    choice: jax.Array

    @classmethod
    def draw(cls, key: jax.Array, creatures: int) -> "FullLuck":
        common = FIXED_WORDS + creatures
        words = computed_once(draws.words(key, common + _WORDS_FOR_LOOT + 1))
        return cls(Luck.of(words[:common]), _make_loot(words[common:-1]), draws.fraction(words[-1]))


def _make_loot(words: jax.Array) -> jax.Array:
    """Each number of each thing has its own stretch of a roll's range."""
    counts = dict.fromkeys(INVENTORY, jnp.int32(0))
    for roll, choices in zip(draws.fraction(words), _LOOT, strict=True):
        outcomes = [
            (item, count, chance / (most - fewest + 1))
            for item, chance, fewest, most in choices
            for count in range(fewest, most + 1)
        ]
        stretches = itertools.pairwise(itertools.accumulate((x[2] for x in outcomes), initial=0.0))
        for (item, count, _), (low, high) in zip(outcomes, stretches, strict=True):
            counts[item] = jnp.where((low <= roll) & (roll < high), count, counts[item])
    return jnp.stack(list(counts.values()))
