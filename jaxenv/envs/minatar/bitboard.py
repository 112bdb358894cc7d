"""Sets of cells on the 10 x 10 board, and how they become an observation.

A board is an int32 for each row. Column c is bit 3c, so that three boards interleave into one
whose octal digits say what each cell holds. Drawing then takes one shift and one look-up a cell,
where testing each channel apart would take several operations a byte. A TPU is slow at look-ups,
as is a fused function on a CPU, and these test each channel all the same.
"""

import functools
from collections.abc import Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.compiler import linking
from jaxenv.core.transforms import by_platform
from jaxenv.core.tree import union
from jaxenv.ops import computed_once

Board: TypeAlias = jax.Array

SIZE = 10
FULL_ROW = 0o1111111111

# Two whole vectors. The rows past the tenth are never drawn.
_PADDED_ROWS = 16


def rows() -> jax.Array:
    return lax.iota(jnp.int32, _PADDED_ROWS)


def on_board(index: jax.Array) -> jax.Array:
    return (index >= 0) & (index < SIZE)


def bit(position: Any) -> jax.Array:
    """Return the int32 with that bit set, or 0 if there is no such bit."""
    return jnp.int32(1) << jnp.asarray(position, jnp.int32)


def shift_down(word: jax.Array, distance: Any) -> jax.Array:
    """Shift in zeros from the top. A negative distance, like one past 31, leaves nothing."""
    return lax.shift_right_logical(word, jnp.asarray(distance, jnp.int32))


def in_column(column: Any) -> jax.Array:
    """Return a row with one cell in it, or with none if the column is off the board."""
    return bit(3 * column) & FULL_ROW


def in_columns(bits: jax.Array) -> jax.Array:
    """Return the row that holds column c wherever `bits`, which is below 2**10, has bit c."""
    for distance, kept in (16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, FULL_ROW):
        bits = (bits | bits << distance) & kept
    return bits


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
    table = _table(legends)
    look_up, test = (functools.partial(way, table) for way in (_look_up_cells, _test_channels))
    on_a_cpu = look_up if linking.find_obstacle() else test
    choice = jnp.asarray(choice, jnp.int32)
    return by_platform(layers, choice, default=look_up, cpu=on_a_cpu, tpu=test)


def _look_up_cells(table: np.ndarray, layers: Sequence[Board], choice: jax.Array) -> jax.Array:
    # The masks change no value. They prove the ranges, which spares a check for every cell.
    shifts = 3 * lax.broadcasted_iota(jnp.int32, (SIZE, SIZE), 1) & 31
    page = jnp.broadcast_to(choice << len(layers), _PADDED_ROWS)
    code = page[:SIZE, None]
    for first in range(0, len(layers), 3):
        digits = computed_once(
            union(layer << place for place, layer in enumerate(layers[first:][:3]))
        )
        code |= (digits[:SIZE, None] >> shifts & 7) << first
    lit = jnp.asarray(table).at[code & len(table) - 1]
    return lit.get(mode="promise_in_bounds", wrap_negative_indices=False)


def _test_channels(table: np.ndarray, layers: Sequence[Board], choice: jax.Array) -> jax.Array:
    pages = table.reshape(-1, 2 ** len(layers), table.shape[-1])
    column, channel = np.indices((SIZE, table.shape[-1]))

    def board_of(channel: int) -> Board:
        # For each layer, a bit for each legend by which it lights this channel.
        uses = pages[:, 1 << np.arange(len(layers)), channel].T @ (1 << np.arange(len(pages)))
        return union(
            jnp.where(int(legends) >> choice & 1, layer, 0)
            for layer, legends in zip(layers, uses, strict=True)
            if legends
        )

    def three_channels(first: int) -> jax.Array:
        boards = map(board_of, range(table.shape[-1])[first:][:3])
        digits = union(board << place for place, board in enumerate(boards))
        bits = np.where(channel // 3 == first // 3, 1 << 3 * column + channel % 3, 0)
        return digits[:SIZE, None, None] & bits[None].astype(np.int32)

    return union(map(three_channels, range(0, table.shape[-1], 3))) != 0


def _table(legends: Sequence[Sequence[Any]]) -> np.ndarray:
    """Return the channels lit by each legend and set of layers, padded to a power of two."""
    layer_sets = np.arange(2 ** len(legends[0]))
    channels = 1 + max(np.max(lit) for legend in legends for lit in legend)
    table = np.zeros((1 << (len(legends) - 1).bit_length(), len(layer_sets), channels), bool)
    for page, legend in enumerate(legends):
        for layer, lit in enumerate(legend):
            table[page][np.ix_(layer_sets >> layer & 1 == 1, np.atleast_1d(lit))] = True
    return table.reshape(-1, channels)
