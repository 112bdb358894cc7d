"""Which achievements a game has earned, and what they pay."""

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.envs.craftax.classic.names import ACHIEVEMENTS
from jaxenv.envs.craftax.classic.state import Game


def as_flags(game: Game) -> jax.Array:
    return game.achievements >> jnp.arange(len(ACHIEVEMENTS), dtype=jnp.int32) & 1 == 1


def reward(before: Game, after: Game) -> jax.Array:
    new = lax.population_count(after.achievements & ~before.achievements)
    return jnp.float32(new) + 0.1 * jnp.float32(after.body.health - before.body.health)
