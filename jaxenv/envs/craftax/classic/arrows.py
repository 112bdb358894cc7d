"""Arrows fly straight, over water and lava too, and break the table or furnace that they hit."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.classic.names import SIDE, WALKABLE
from jaxenv.envs.craftax.classic.state import Arrows, Game
from jaxenv.envs.craftax.grid import Grid, is_any
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select

_DAMAGE = 2


def shoot(game: Game, happens: jax.Array, start: Place, heading: Place) -> Game:
    """Put an arrow in the first free slot, if there is one."""
    is_new = happens & first(~game.arrows.is_present)
    return game.replace(arrows=select(is_new, Arrows(start, heading, is_new), game.arrows))


def fly(game: Game) -> Game:
    arrows, creatures = computed_once((game.arrows, game.creatures))
    place = arrows.place + arrows.heading
    struck = place.wrapped(SIDE, SIDE)
    block = computed_once(game.world.at(struck))
    breaks = arrows.is_present & is_any(block, Block.TABLE, Block.FURNACE)
    is_earlier = np.tri(len(breaks), k=-1, dtype=bool)
    is_cleared = (struck[:, None].is_at(struck[None, :]) & breaks[None, :] & is_earlier).any(axis=1)
    is_open = place.is_within(SIDE) & (
        is_cleared | is_any(block, *WALKABLE, Block.WATER, Block.LAVA)
    )
    hits = arrows.is_present & place.is_at(game.place)
    flies_on = arrows.is_present & is_open & ~hits & ~jax.vmap(creatures.obstruct)(place)

    def clear(world: Grid) -> Grid:
        return world.put(cells.several(SIDE, struck, breaks), Block.PATH)

    return game.replace(
        arrows=Arrows(place, arrows.heading, flies_on),
        creatures=creatures,
        world=only_if(breaks.any(), clear, game.world),
    ).with_body(
        health=game.body.health - _DAMAGE * hits.sum(dtype=jnp.int32),
        is_asleep=game.body.is_asleep & ~hits.any(),
    )
