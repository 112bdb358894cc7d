"""New creatures appear near the player: on open ground, in the water, or out of graves."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import transforms
from jaxenv.core.tree import take_nearest
from jaxenv.envs.craftax import cells
from jaxenv.envs.craftax.branches import only_if
from jaxenv.envs.craftax.clocks import daylight
from jaxenv.envs.craftax.full import bestiary, ladders
from jaxenv.envs.craftax.full.constants import Constants, roles
from jaxenv.envs.craftax.full.names import GRAVES, SIDE, SPAWNING_GROUND, Role
from jaxenv.envs.craftax.full.state import Creatures, Game
from jaxenv.envs.craftax.luck import Luck
from jaxenv.envs.craftax.names import Block
from jaxenv.envs.craftax.slots import first
from jaxenv.ops import computed_once, select

# Passive creatures appear beyond the first distance, and monsters beyond the second or, in the
# graveyard, within the third.
_PASSIVE_DISTANCE, _MONSTER_DISTANCE, _GRAVE_DISTANCE = 3, 9, 6
# The ice realm and the graveyard have no food.
_PASSIVE_CHANCES = np.array([0.1] * 7 + [0, 0], np.float32)
_FACTOR_UNTIL_CLEARED = 3


def spawn(rules: Constants, game: Game, luck: Luck) -> Game:
    def take_a_turn(creatures: Creatures, turn: Any) -> tuple[Creatures, None]:
        kind, tries, place_roll = turn
        slot = first((roles(rules) == Role.of(kind)) & ~creatures.is_present)

        def appear(creatures: Creatures) -> Creatures:
            taken = cells.several(SIDE, creatures.place, creatures.is_present)
            place, has_room = cells.draw(
                computed_once(_find_room(rules, game, kind) & ~taken), place_roll
            )
            is_new = computed_once(slot & has_room)
            return creatures.replace(
                place=select(is_new, place, creatures.place),
                health=jnp.where(is_new, bestiary.look_up("health", kind), creatures.health),
                is_present=creatures.is_present | is_new,
            )

        # The slot takes the new kind even if nothing appears, and then wanders as that does.
        creatures = creatures.replace(kind=jnp.where(slot, kind, creatures.kind))
        return only_if(tries & slot.any(), appear, creatures), None

    turns = _list_kinds(game), luck.spawn < _list_chances(rules, game), luck.spawn_place
    return game.with_floor(creatures=transforms.scan(take_a_turn, game.floor.creatures, turns)[0])


def _list_kinds(game: Game) -> jax.Array:
    wave = jnp.where(game.is_in_graveyard, game.necromancer_wounds, game.depth)
    monster = take_nearest(bestiary.MONSTER_SPECIES, wave)
    passive = take_nearest(bestiary.PASSIVE_SPECIES, game.depth)
    return jnp.stack([Role.PASSIVE + passive, Role.MELEE + monster, Role.RANGED + monster])


def _list_chances(rules: Constants, game: Game) -> jax.Array:
    darkness = 1 - daylight(rules.day_length, game.time)
    melee = jnp.where(game.depth == 0, 0.02 + 0.1 * darkness**2, 0.06)
    monsters = jnp.stack([melee, jnp.float32(0.05)])
    monsters = jnp.where(
        ladders.is_cleared(rules, game), monsters, _FACTOR_UNTIL_CLEARED * monsters
    )
    monsters = jnp.where(game.is_in_graveyard, jnp.float32(game.wave_steps > 0), monsters)
    return jnp.hstack([take_nearest(_PASSIVE_CHANCES, game.depth), monsters])


def _find_room(rules: Constants, game: Game, kind: jax.Array) -> cells.Cells:
    def within(distance: Any, less: int = 0) -> cells.Cells:
        return cells.disc(SIDE, game.place, distance**2 - less)

    blocks, is_passive = game.land.blocks, Role.of(kind) == Role.PASSIVE
    is_aquatic = bestiary.look_up("habitat", kind, jnp.int32) == bestiary.WATER
    room = jnp.where(is_aquatic, blocks.cells_of(Block.WATER), blocks.cells_of(*SPAWNING_GROUND))
    room &= ~within(jnp.where(is_passive, _PASSIVE_DISTANCE, jnp.int32(_MONSTER_DISTANCE)))
    room = jnp.where(game.is_in_graveyard, blocks.cells_of(*GRAVES) & within(_GRAVE_DISTANCE), room)
    return room & within(jnp.minimum(jnp.int32(rules.mob_despawn_distance), 2 * SIDE), less=1)
