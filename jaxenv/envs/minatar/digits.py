"""One number from 0 to 15 for each of rows 1 to 8, as the hexadecimal digits of an int32.

Adding two such words adds row by row, and multiplying a word of flags (0 or 1 in each row) by a
number puts that number in the flagged rows. So one operation moves everything on the board.
"""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.envs.minatar.bitboard import bit, shift_down

EVERY_ROW = 0x11111111


def flag(row: Any) -> jax.Array:
    """Return the flags of a single row, or none for row 0 or 9."""
    return bit(4 * (row - 1))


def read(word: jax.Array, row: Any) -> jax.Array:
    """Return one row's number, or 0 for row 0 or 9."""
    return shift_down(word, 4 * (row - 1)) & 15


def equal(word: jax.Array, number: Any) -> jax.Array:
    """Return the flags of the rows that hold `number`."""
    difference = word ^ jnp.asarray(number, jnp.int32) * EVERY_ROW
    difference |= difference >> 2
    return ~(difference | difference >> 1) & EVERY_ROW


def only(flags: jax.Array, word: jax.Array) -> jax.Array:
    return word & flags * 15


def without(flags: jax.Array, word: jax.Array) -> jax.Array:
    return word & ~(flags * 15)


def running_count(flags: jax.Array) -> jax.Array:
    """Return, for each row, how many flags there are in it and above it."""
    return flags * EVERY_ROW
