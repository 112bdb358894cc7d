"""The picture: the view above three rows for the levels and the inventory."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax import painting
from jaxenv.envs.craftax.full import tiles
from jaxenv.envs.craftax.full.names import INVENTORY
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.painting import over

_SHOWN = np.array([INVENTORY.index(name) for name in tiles.ITEM_ICONS], np.int32)


def picture(seen: dict[str, Any]) -> jax.Array:
    """Draw what `view.integers` gives. Night falls only on the overworld."""
    blocks = jnp.where(seen["blocks"] == Block.INVALID, Block.OUT_OF_BOUNDS, seen["blocks"])
    is_exposed = (blocks == Block.NECROMANCER) & seen["is_necromancer_vulnerable"]
    land = take_nearest(tiles.blocks(), jnp.where(is_exposed, Block.NECROMANCER_VULNERABLE, blocks))
    land = over(land, take_nearest(tiles.items(), seen["items"] - 1), seen["items"] > 0)
    land = painting.with_player(land, seen["facing"], seen["is_asleep"] | seen["is_resting"])
    land = over(land, take_nearest(tiles.creatures(), seen["creatures"] - 1), seen["creatures"] > 0)
    for ids in jnp.unstack(seen["projectiles"], axis=-1):
        land = over(land, take_nearest(tiles.projectiles(), ids - 1), ids > 0)

    counts = (
        jnp.ceil(seen["health"]),
        seen["levels"],
        seen["inventory"][_SHOWN],
        seen["armour"][0].sum(),
    )
    light = jnp.where(seen["floor"] == 0, seen["light"], 1)
    return painting.frame(land, light, tiles.icons(), jnp.hstack(jax.tree.map(jnp.int32, counts)))
