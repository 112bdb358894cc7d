"""A cell as one word, which holds a field of bits for each channel of the observation.

So whatever is carried or cooked is already in the form in which it is shown.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

# The original's channels, each with its number of bits. No kitchen here has tomatoes.
_WIDTHS = {
    **dict.fromkeys(["own_place", "other_place"], 1),
    **{f"{whose}_facing_{way}": 1 for whose in ("own", "other") for way in range(4)},
    "pot": 1,
    "counter": 1,
    "onions": 1,
    "tomatoes": 0,
    "dishes": 1,
    "serving": 1,
    "onions_in_pot": 2,
    "tomatoes_in_pot": 0,
    "onions_in_soup": 2,
    "tomatoes_in_soup": 0,
    "time_left": 8,
    "done": 1,
    "dish": 1,
    "onion": 1,
    "tomato": 0,
    "urgent": 1,
}
_SHIFTS = dict(zip(_WIDTHS, itertools.accumulate(_WIDTHS.values(), initial=0), strict=False))
CHANNELS = list(_WIDTHS)


def one(channel: str) -> int:
    """Return the word that has 1 in this channel, and 0 in the others."""
    return 1 << _SHIFTS[channel]


def field(*channels: str) -> int:
    """Return the word that has all the bits of these channels."""
    return sum((2 ** _WIDTHS[channel] - 1) << _SHIFTS[channel] for channel in channels)


def read(words: jax.Array, channel: str) -> jax.Array:
    return (words & field(channel)) >> _SHIFTS[channel]


def has(words: jax.Array, *channels: str) -> jax.Array:
    return words & field(*channels) != 0


def unpacked(words: jax.Array) -> jax.Array:
    """Return a uint8 for each channel, along a new last axis."""
    shape = (1,) * words.ndim + (-1,)
    shifts = np.array(list(_SHIFTS.values()), np.int32).reshape(shape)
    masks = np.array([2**width - 1 for width in _WIDTHS.values()], np.int32).reshape(shape)
    return (lax.shift_right_logical(words[..., None], shifts) & masks).astype(jnp.uint8)


FURNITURE = "pot", "counter", "onions", "dishes", "serving"
CONTENTS = "onions_in_pot", "onions_in_soup", "time_left", "done", "dish", "onion"
