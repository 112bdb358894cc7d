"""Sets of cells on the 10 x 10 board, and how they become an observation.

A board is ten int32, one for each row. Column c is bit 3c, so that three boards interleave into one
whose octal digits say what each cell holds. Drawing then takes one shift and one look-up a cell,
where testing each channel apart would take several operations a byte.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Board: TypeAlias = jax.Array

SIZE = 10
FULL_ROW = 0o1111111111

_SPREAD = np.array([int(f"{bits:b}", 8) for bits in range(2**SIZE)], np.int32)


def rows() -> jax.Array:
    return lax.iota(jnp.int32, SIZE)


def on_board(index: jax.Array) -> jax.Array:
    return (index >= 0) & (index < SIZE)


def bit(position: Any) -> jax.Array:
    """Return the int32 with that bit set, or 0 if there is no such bit."""
    return jnp.int32(1) << jnp.asarray(position, jnp.int32)


def shift_down(word: jax.Array, distance: Any) -> jax.Array:
    """Shift in zeros from the top. A negative distance, like one past 31, leaves nothing."""
    return lax.shift_right_logical(word, jnp.asarray(distance, jnp.int32))


def union(words: Iterable[jax.Array]) -> jax.Array:
    return functools.reduce(operator.or_, words)


def in_column(column: Any) -> jax.Array:
    """Return a row with one cell in it, or with none if the column is off the board."""
    return bit(3 * column) & FULL_ROW


def in_columns(bits: jax.Array) -> jax.Array:
    """Return the row that holds column c wherever `bits` has bit c."""
    return _look_up(_SPREAD, bits & (2**SIZE - 1))


def in_row(row: Any, cells: Any) -> Board:
    return jnp.where(rows() == row, cells, jnp.int32(0))


def cell(row: Any, column: Any) -> Board:
    """Return a board with one cell in it, or with none if that is off the board."""
    return in_row(row, in_column(column))


def draw(layers: Sequence[Board], legends: Sequence[Sequence[Any]], choice: Any = 0) -> jax.Array:
    """Return the observation, as bools indexed by row, column and channel.

    Args:
        layers: The boards to draw. The cost grows with each three.
        legends: Each gives, for every layer, the channel or the list of channels that it lights.
        choice: Which legend applies, to the whole board or to each row.
    """
    codes = np.arange(2 ** len(layers))
    channels = 1 + max(np.max(lit) for legend in legends for lit in legend)
    table = np.zeros((len(legends), len(codes), channels), bool)
    for page, legend in zip(table, legends, strict=True):
        for layer, lit in enumerate(legend):
            page[np.ix_(codes >> layer & 1 == 1, np.atleast_1d(lit))] = True

    code = jnp.broadcast_to(jnp.asarray(choice, jnp.int32) * len(codes), SIZE)[:, None]
    shifts = 3 * lax.broadcasted_iota(jnp.int32, (SIZE, SIZE), 1)
    for first in range(0, len(layers), 3):
        three = layers[first : first + 3]
        digits = union(layer << place for place, layer in enumerate(three))
        code |= (digits[:, None] >> shifts & 2 ** len(three) - 1) << first
    # Padding to a power of two lets a mask stand in for the look-up's slower clamp.
    size = 1 << (len(legends) * len(codes) - 1).bit_length()
    return _look_up(np.resize(table, (size, channels)), code & size - 1)


def _look_up(table: np.ndarray, index: jax.Array) -> jax.Array:
    return jnp.asarray(table).at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
