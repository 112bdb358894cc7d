"""New creatures appear near the player: cows on grass, skeletons in caves, zombies on either."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import transforms
from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.classic.constants import Constants, kinds
from jaxenv.envs.craftax.classic.names import SIDE, Kind
from jaxenv.envs.craftax.classic.state import Creatures, Game
from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.places import Place
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select


class _Species(NamedTuple):
    kind: Any
    on_grass: Any
    on_path: Any
    least_distance: Any
    chance: Any
    health: Any


def spawn(rules: Constants, game: Game, luck: Luck) -> Game:
    def appear(creatures: Creatures, turn: Any) -> tuple[Creatures, None]:
        species, roll, place_roll = turn

        def find_room(_: Any) -> tuple[Place, jax.Array]:
            grass, path = game.world.cells_of(Block.GRASS), game.world.cells_of(Block.PATH)
            ground = jnp.where(species.on_grass, grass, 0) | jnp.where(species.on_path, path, 0)
            in_range = cells.within(SIDE, game.place, jnp.int32(rules.mob_despawn_distance) - 1)
            too_near = cells.within(SIDE, game.place, species.least_distance - 1)
            taken = cells.several(SIDE, creatures.place, creatures.is_in_the_way)
            return cells.draw(computed_once(ground & in_range & ~too_near & ~taken), place_roll)

        is_of_kind = species.kind == kinds(rules)
        slot = first(is_of_kind & ~creatures.is_present)
        tries = slot.any() & (roll < species.chance)
        place, has_room = only_if(tries, find_room, (game.place, jnp.bool_(False)))
        is_new = computed_once(slot & has_room)
        # With no slot free, the original marks the cell of the kind's first creature as taken.
        is_marked = is_new | (first(is_of_kind) & ~slot.any())
        return creatures.replace(
            place=select(is_new, place, creatures.place),
            health=jnp.where(is_new, species.health, creatures.health),
            is_present=creatures.is_present | is_new,
            is_in_the_way=creatures.is_in_the_way | is_marked,
        ), None

    turns = (
        _in_turn(rules, darkness=1 - daylight(rules.day_length, game.time)),
        luck.spawn,
        luck.spawn_place,
    )
    return game.replace(creatures=transforms.scan(appear, game.creatures, turns)[0])


def _in_turn(rules: Constants, darkness: jax.Array) -> _Species:
    """Return the three species, with each of their traits as one array."""
    cow, skeleton = jnp.float32(rules.spawn_cow_chance), jnp.float32(rules.spawn_skeleton_chance)
    by_night = jnp.float32(rules.spawn_zombie_night_chance) * darkness**2
    zombie = jnp.float32(rules.spawn_zombie_base_chance) + by_night
    return _Species(
        kind=np.array([Kind.COW, Kind.ZOMBIE, Kind.SKELETON], np.int32),
        on_grass=np.array([True, True, False]),
        on_path=np.array([False, True, True]),
        least_distance=np.array([4, 10, 10], np.int32),
        chance=jnp.stack([cow, zombie, skeleton]),
        health=jnp.array([rules.cow_health, rules.zombie_health, rules.skeleton_health], jnp.int32),
    )
