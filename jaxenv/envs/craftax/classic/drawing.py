"""The picture: the view above two rows for the levels and the items."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax import painting
from jaxenv.envs.craftax.classic.names import Kind
from jaxenv.envs.craftax.tiles import tiles


def picture(seen: dict[str, Any]) -> jax.Array:
    """Draw what `view.integers` gives."""
    land = take_nearest(tiles("blocks"), seen["blocks"])
    land = painting.with_player(land, seen["facing"], seen["is_asleep"])
    for kind in range(Kind.COUNT):
        land = painting.over(land, tiles("kinds")[kind][None, None], seen["creatures"][..., kind])
    counts = jnp.int32(jnp.concatenate([seen["levels"], seen["inventory"]]))
    return painting.frame(land, seen["light"], tiles("icons"), counts)
