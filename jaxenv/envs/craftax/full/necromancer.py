"""The last floor's master. Each wound raises a wave of monsters, and the eighth ends the game."""

import jax
import jax.numpy as jnp

from jaxenv.envs.craftax.full.constants import Constants, roles
from jaxenv.envs.craftax.full.names import Role
from jaxenv.envs.craftax.full.state import Game

STEPS_IN_A_WAVE = 7
_FATAL_WOUNDS = 8


def is_vulnerable(rules: Constants, game: Game) -> jax.Array:
    are_monsters = game.floor.creatures.is_present & (roles(rules) != Role.PASSIVE)
    return ~are_monsters.any() & (game.wave_steps == 0)


def is_defeated(game: Game) -> jax.Array:
    return game.necromancer_wounds >= _FATAL_WOUNDS


def wound(game: Game, happens: jax.Array) -> Game:
    game = game.replace(
        necromancer_wounds=game.necromancer_wounds + jnp.int32(happens),
        wave_steps=jnp.where(happens, STEPS_IN_A_WAVE, game.wave_steps),
    )
    return game.earn(happens, "damage_necromancer").earn(is_defeated(game), "defeat_necromancer")


def count_down(game: Game) -> Game:
    return game.replace(
        wave_steps=jnp.maximum(game.wave_steps - jnp.int32(game.is_in_graveyard), 0)
    )
