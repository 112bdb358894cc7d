"""A 2048 board as one word a row, so that one operation acts on all its columns.

A tile is its exponent in five bits, with 0 for an empty cell and the first column lowest.
"""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.ops import draws

Rows: TypeAlias = tuple[jax.Array, ...]

BITS = 5
WIDEST = 32 // BITS
HIGHEST = 2**BITS - 1


def unpack(rows: Rows) -> jax.Array:
    """Return the exponents, of shape (size, size)."""
    shifts = BITS * np.arange(len(rows), dtype=np.uint32)
    return (jnp.stack(rows)[:, None] >> shifts[None, :] & HIGHEST).astype(jnp.int32)


def transpose(rows: Rows) -> Rows:
    columns = zip(*(_tiles(row, len(rows)) for row in rows), strict=True)
    return tuple(_total(tile << BITS * i for i, tile in enumerate(column)) for column in columns)


def slide_up(rows: Rows) -> tuple[Rows, jax.Array]:
    """Return the board after a move towards the first row, and the sum of the tiles it made."""
    size, board = len(rows), list(rows)

    def pull_up(first: int, flags: jax.Array) -> None:
        """In the flagged columns, drop the cell in row `first` and move up those below."""
        moving = flags * HIGHEST
        below = [*board[first + 1 :], jnp.uint32(0)]
        board[first:] = [
            a & ~moving | b & moving for a, b in zip(board[first:], below, strict=True)
        ]

    for i in reversed(range(size - 1)):
        pull_up(i, _empty(board[i], size))
    score = jnp.float32(0)
    for i in range(size - 1):
        merging = _mergeable(board[i], board[i + 1], size)
        board[i] += merging
        pull_up(i + 1, merging)
        made = _tiles(board[i] & merging * HIGHEST, size)
        score += _total((1 << tile & ~np.uint32(1)).astype(jnp.float32) for tile in made)
    return tuple(board), score


def possible_moves(rows: Rows) -> tuple[jax.Array, ...]:
    """Return whether a move up, right, down or left would change the board."""
    size = len(rows)

    def can_move(sources: Rows, targets: Rows, width: int) -> jax.Array:
        flags = (
            _occupied(source, width) & _empty(target, width) | _mergeable(source, target, width)
            for source, target in zip(sources, targets, strict=True)
        )
        return _total(flags) != 0

    right_neighbours = tuple(row >> BITS for row in rows)
    return (
        can_move(rows[1:], rows[:-1], size),
        can_move(rows, right_neighbours, size - 1),
        can_move(rows[:-1], rows[1:], size),
        can_move(right_neighbours, rows, size - 1),
    )


def add_tile(rows: Rows, exponent: jax.Array, random_word: jax.Array) -> Rows:
    """Put a tile on an empty cell, chosen by a uniform word. An exponent of 0 changes nothing."""
    size = len(rows)
    vacancies = [_empty(row, size) for row in rows]
    counts = [lax.population_count(flags) for flags in vacancies]
    chosen = draws.below(random_word, jnp.maximum(_total(counts), 1)).astype(jnp.uint32)
    board, earlier = [], jnp.uint32(0)
    for row, flags, count in zip(rows, vacancies, counts, strict=True):
        # The product holds, in each column, the number of vacancies up to and including it.
        ordinals = flags * _ones(size)
        wanted = jnp.where(chosen - earlier < count, chosen - earlier + 1, 0)
        board.append(row + exponent * (flags & _empty(ordinals ^ wanted * _ones(size), size)))
        earlier += count
    return tuple(board)


def _tiles(row: jax.Array, width: int) -> list[jax.Array]:
    return [row >> BITS * column & HIGHEST for column in range(width)]


def _total(terms: Any) -> jax.Array:
    first, *rest = terms
    return sum(rest, first)


def _ones(width: int) -> np.uint32:
    """Return the lowest bit of each of the first `width` columns, which is where flags are kept."""
    return np.uint32(sum(1 << BITS * column for column in range(width)))


def _occupied(row: jax.Array, width: int) -> jax.Array:
    # Adding 15 to a tile's low four bits carries into its fifth unless they are all zero.
    low = _ones(width) * np.uint32(HIGHEST // 2)
    return ((row & low) + low | row) >> BITS - 1 & _ones(width)


def _empty(row: jax.Array, width: int) -> jax.Array:
    return _occupied(row, width) ^ _ones(width)


def _mergeable(row: jax.Array, other: jax.Array, width: int) -> jax.Array:
    has_room = _occupied(~row, width)
    return _occupied(row, width) & _empty(row ^ other, width) & has_room
