"""What achievements pay, and how many episodes of them make a score."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import lax

from jaxenv.envs.craftax.names import ACHIEVEMENTS
from jaxenv.envs.craftax.state import Game


def earned(game: Game) -> jax.Array:
    return game.achievements >> jnp.arange(len(ACHIEVEMENTS), dtype=jnp.int32) & 1 == 1


def reward(before: Game, after: Game) -> jax.Array:
    new = lax.population_count(after.achievements & ~before.achievements)
    return jnp.float32(new) + 0.1 * jnp.float32(after.body.health - before.body.health)


def rates_and_score(names: Sequence[str], episodes: jax.Array) -> dict[str, jax.Array]:
    """Return the percentage of episodes that earned each achievement, and Crafter's score.

    That is the geometric mean of the percentages, offset by 1, so that rare ones count for more.
    """
    rates = 100 * episodes.astype(jnp.float32).mean(axis=0)
    score = jnp.expm1(jnp.log1p(rates).mean())
    return {"score": score} | {f"achievements/{n}": r for n, r in zip(names, rates, strict=True)}
