"""Trees of small arrays as rows of 32-bit words, so that one gather fetches all of a step.

A sample's cost is mostly its cache misses and its kernels, and each table adds to both.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.specs.leaves import Leaf, Spec
from jaxenv.specs.trees import dtype_of, filled, leaves


def width(spec: Spec) -> int:
    """Return the number of words in a row."""
    return sum(math.prod(leaf.shape) * _words_each(leaf) for leaf in leaves(spec))


def pack(tree: Any, xp: Any = jnp) -> Any:
    """Return a table of words, from arrays that share their first axis. Zeros stay zeros."""

    def words(array: Any) -> Any:
        flat = array.reshape(len(array), -1)
        flat = np.ascontiguousarray(flat) if xp is np else flat
        return flat.view(f"uint{min(8 * flat.dtype.itemsize, 32)}").astype(np.uint32)

    return xp.concatenate([words(array) for array in jax.tree.leaves(tree)], axis=1)


def unpack(spec: Spec, rows: Any) -> Any:
    """Undo `pack`, for rows with any leading axes."""
    parts, start = [], 0
    for leaf in leaves(spec):
        dtype, end = dtype_of(leaf), start + math.prod(leaf.shape) * _words_each(leaf)
        bits = rows[..., start:end].astype(f"uint{min(8 * dtype.itemsize, 32)}")
        parts.append(bits.view(dtype).reshape(rows.shape[:-1] + leaf.shape))
        start = end
    return filled(spec, parts)


def _words_each(leaf: Leaf) -> int:
    return max(dtype_of(leaf).itemsize // 4, 1)
