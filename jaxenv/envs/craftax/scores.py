"""How the achievements of many episodes make a score."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp


def rates_and_score(names: Sequence[str], episodes: jax.Array) -> dict[str, jax.Array]:
    """Return the percentage of episodes that earned each achievement, and Crafter's score.

    That is the geometric mean of the percentages, offset by 1, so that rare ones count for more.
    """
    rates = 100 * episodes.astype(jnp.float32).mean(axis=0)
    score = jnp.expm1(jnp.log1p(rates).mean())
    return {"score": score} | {f"achievements/{n}": r for n, r in zip(names, rates, strict=True)}
