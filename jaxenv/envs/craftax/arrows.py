"""Arrows fly straight, over water and lava too, and break the table or furnace that they hit."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.names import WALKABLE, Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.state import Arrows, Game, first
from jaxenv.envs.craftax.world import is_any
from jaxenv.ops import computed_once, select

_DAMAGE = 2


def shoot(game: Game, happens: jax.Array, start: Place, heading: Place) -> Game:
    """Put an arrow in the first free slot, if there is one."""
    is_new = happens & first(~game.arrows.is_present)
    return game.replace(arrows=select(is_new, Arrows(start, heading, is_new), game.arrows))


def fly(game: Game) -> Game:
    arrows, creatures = computed_once((game.arrows, game.creatures))
    place = arrows.place + arrows.heading
    struck = place.wrapped()
    block = computed_once(game.world.at(struck))
    breaks = arrows.is_present & is_any(block, Block.TABLE, Block.FURNACE)
    is_earlier = np.tri(len(breaks), k=-1, dtype=bool)
    is_cleared = (struck[:, None].is_at(struck[None, :]) & breaks[None, :] & is_earlier).any(axis=1)
    is_open = place.is_inside & (is_cleared | is_any(block, *WALKABLE, Block.WATER, Block.LAVA))
    hits = arrows.is_present & place.is_at(game.place)
    flies_on = arrows.is_present & is_open & ~hits & ~jax.vmap(creatures.obstruct)(place)
    return game.replace(
        arrows=Arrows(place, arrows.heading, flies_on),
        creatures=creatures,
        world=game.world.put(cells.several(struck, breaks), Block.PATH),
    ).with_body(
        health=game.body.health - _DAMAGE * hits.sum(dtype=jnp.int32),
        is_asleep=game.body.is_asleep & ~hits.any(),
    )
