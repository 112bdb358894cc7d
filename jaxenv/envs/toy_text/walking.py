"""Walking on a board whose cells are numbered row by row."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.ops import computed_once

_WORD = 32
_MOST_WORDS = 8


def slip(key: jax.Array, heading: jax.Array, success_rate: Any) -> jax.Array:
    """Return `heading`, one of four in turning order, or else either of its two neighbours."""
    draw = jax.random.uniform(key, dtype=jnp.float32)
    sideways = jnp.float32((1 - success_rate) / 2)
    return computed_once(
        (heading - jnp.int32(draw < sideways) + jnp.int32(draw >= 1 - sideways)) & 3
    )


def walk(
    cell: jax.Array, shape: tuple[int, int], *, left: Any, right: Any, up: Any, down: Any
) -> jax.Array:
    """Return the next cell in whichever direction is true, or the same cell at an edge."""
    rows, columns = shape
    column = jax.lax.rem(cell, np.int32(columns))
    across = jnp.int32(right & (column < columns - 1)) - jnp.int32(left & (column > 0))
    along = jnp.int32(down & (cell < (rows - 1) * columns)) - jnp.int32(up & (cell >= columns))
    return cell + across + along * columns


def is_marked(marks: np.ndarray, cell: jax.Array) -> jax.Array:
    """Return `marks.flat[cell]`. A small board becomes integer constants, which need no gather."""
    if marks.size > _MOST_WORDS * _WORD:
        return jnp.asarray(marks.ravel())[cell]
    words = np.packbits(np.resize(marks, _MOST_WORDS * _WORD), bitorder="little").view("<u4")
    word: Any = words[0]
    for first in range(_WORD, marks.size, _WORD):
        word = jnp.where(cell >= first, words[first // _WORD], word)
    return word >> (cell & (_WORD - 1)).astype(jnp.uint32) & 1 == 1


def centre(cell: Any, columns: int) -> tuple[Any, Any]:
    """Return the point of a canvas at the middle of a cell."""
    return jnp.float32(cell % columns) + 0.5, jnp.float32(cell // columns) + 0.5
