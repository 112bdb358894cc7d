"""Many small numbers from a few words. On a CPU that is far faster than joining short arrays."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.ops import computed_once


def unpacked(words: jax.Array, widths: Sequence[Sequence[int]]) -> jax.Array:
    """Return as float32 the fields of the words along the last axis, each from its lowest bits."""
    owners = np.repeat(np.arange(len(widths), dtype=np.int32), list(map(len, widths)))
    shifts = np.concatenate([np.cumsum([0, *each[:-1]]) for each in widths])
    masks = 2 ** np.concatenate(widths) - 1
    shifts, masks = (np.array(each, np.int32, ndmin=words.ndim) for each in (shifts, masks))
    return jnp.float32(computed_once(words)[..., owners] >> shifts & masks)
