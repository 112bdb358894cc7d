"""The random draws of one step, made together, so that the rules themselves are deterministic."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.ops import computed_once, draws

# Beside these, each creature takes one.
FIXED_WORDS = 7


class Luck(NamedTuple):
    """Those that are called rolls are uniform from 0 to 1.

    Attributes:
        sapling: The roll for finding one.
        wander: For each creature, a number from 0 to 7 for its aimless step.
        goes_sideways: For each, whether it takes the row to a player on its diagonal.
        whim: For each, the roll for following its plan.
        spawn: The rolls for a new passive, melee and ranged creature.
        spawn_place: The rolls for their cells.
    """

    sapling: jax.Array
    wander: jax.Array
    goes_sideways: jax.Array
    whim: jax.Array
    spawn: jax.Array
    spawn_place: jax.Array

    @classmethod
    def draw(cls, key: jax.Array, creatures: int) -> "Luck":
        return cls.of(computed_once(draws.words(key, FIXED_WORDS + creatures)))

    @classmethod
    def of(cls, words: jax.Array) -> "Luck":
        """A roll takes the high 24 bits of a word, which leaves the low ones for other uses."""
        rolls, spare = draws.fraction(words), (words[FIXED_WORDS:] & 15).astype(jnp.int32)
        return cls(rolls[0], spare & 7, spare > 7, rolls[FIXED_WORDS:], rolls[1:4], rolls[4:7])
