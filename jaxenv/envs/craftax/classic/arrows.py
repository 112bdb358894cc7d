"""Arrows fly straight, over water and lava too, and break the table or furnace that they hit."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.classic.names import WALKABLE
from jaxenv.envs.craftax.classic.state import Arrows, Game
from jaxenv.envs.craftax.flight import strike
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select

_DAMAGE = 2
_OPEN = *WALKABLE, Block.WATER, Block.LAVA


def shoot(game: Game, happens: jax.Array, start: Place, heading: Place) -> Game:
    """Put an arrow in the first free slot, if there is one."""
    is_new = happens & first(~game.arrows.is_present)
    return game.replace(arrows=select(is_new, Arrows(start, heading, is_new), game.arrows))


def fly(game: Game) -> Game:
    arrows, creatures = computed_once((game.arrows, game.creatures))
    place = arrows.place + arrows.heading
    world, is_open = strike(game.world, place, arrows.is_present, _OPEN)
    hits = arrows.is_present & place.is_at(game.place)
    flies_on = arrows.is_present & is_open & ~hits & ~jax.vmap(creatures.obstruct)(place)
    return game.replace(
        arrows=Arrows(place, arrows.heading, flies_on), creatures=creatures, world=world
    ).with_body(
        health=game.body.health - _DAMAGE * hits.sum(dtype=jnp.int32),
        is_asleep=game.body.is_asleep & ~hits.any(),
    )
