"""A cell as one small number, which is its row in the table of all that can be seen."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.transforms import by_platform

# The lowest three bits say what the cell is. Only a view of the kitchen has cooks in it.
FLOOR, POT, COUNTER, ONION_PILE, DISH_PILE, HATCH, OWN_COOK, OTHER_COOK = range(8)
KIND = 7
URGENT = 8
# The next four are what it holds: up to three onions, which may be a soup, or a dish.
ONION, ONIONS, SOUP, DISH = 16, 48, 64, 128
CONTENTS = ONIONS | SOUP | DISH
# The rest count the steps that a soup must still cook, or are the way that a cook faces.
TICK = 256


def channels(code: Any) -> list[Any]:
    """Return the original's 26 channels, for NumPy's arrays or JAX's. None has a tomato."""
    kind, count, onions = code & KIND, code // TICK, (code & ONIONS) // ONION
    is_pot, is_soup, tomatoes = kind == POT, code & SOUP != 0, code & 0
    cooks = kind == OWN_COOK, kind == OTHER_COOK

    def only_if(condition: Any, number: Any) -> Any:
        return condition.astype(number.dtype) * number

    time_left = only_if(is_pot, count)
    return [
        *cooks,
        *(is_cook & (count == way) for is_cook in cooks for way in range(4)),
        *(is_pot, kind == COUNTER, kind == ONION_PILE, tomatoes, kind == DISH_PILE, kind == HATCH),
        *(only_if(is_pot & ~is_soup, onions), tomatoes, only_if(is_soup, onions), tomatoes),
        *(time_left, is_soup & (time_left == 0)),
        *(code & DISH != 0, ~is_pot & ~is_soup & (onions > 0), tomatoes),
        code & URGENT != 0,
    ]


@functools.lru_cache(maxsize=4)
def table(cook_time: int) -> np.ndarray:
    """Return the channels of every code. Its length is a power of two."""
    codes = np.arange(TICK << max(cook_time, 3).bit_length())
    return np.stack(channels(codes), axis=-1).astype(np.uint8)


def unpacked(codes: jax.Array, cook_time: int) -> jax.Array:
    """Return a uint8 for each channel, along a new last axis. A TPU is slow at look-ups."""

    def looked_up(codes: jax.Array) -> jax.Array:
        rows = table(cook_time)
        # The mask changes no value. It proves the range, which spares a check for every cell.
        found = jnp.asarray(rows).at[codes & len(rows) - 1]
        return found.get(mode="promise_in_bounds", wrap_negative_indices=False)

    def computed(codes: jax.Array) -> jax.Array:
        return jnp.stack([each.astype(jnp.uint8) for each in channels(codes)], axis=-1)

    return by_platform(codes, default=looked_up, tpu=computed)
