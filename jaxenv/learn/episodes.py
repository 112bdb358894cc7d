"""Sums over episodes that span rollouts, and the metrics of those that have ended."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.batch.rollout import Trajectory
from jaxenv.core import loops
from jaxenv.core.arrays import select
from jaxenv.core.pytree import Record
from jaxenv.learn.teams import EVERYONE, teams_of
from jaxenv.specs import EnvSpec


class Totals(Record):
    """Each lane's sums over its episode so far."""

    reward: jax.Array
    discounted: jax.Array
    length: jax.Array


def add_up(totals: Totals, trajectory: Trajectory, gamma: Any) -> tuple[Totals, Totals]:
    """Return the totals to carry on with, and those after each step."""

    def step(totals: Totals, inputs: tuple[jax.Array, jax.Array]) -> tuple[Totals, Totals]:
        reward, done = inputs
        discounted = jnp.asarray(gamma, jnp.float32) * totals.discounted + reward
        totals = Totals(totals.reward + reward, discounted, totals.length + 1)
        return select(done, jax.tree.map(jnp.zeros_like, totals), totals), totals

    return loops.scan(step, totals, (trajectory.reward.astype(jnp.float32), trajectory.done))


def episode_metrics(
    spec: EnvSpec, history: Totals, done: jax.Array, devices: tuple[str, ...]
) -> dict[str, jax.Array]:
    """Return the number of episodes that ended, and their means, which are 0 if none did."""
    episodes = jax.lax.psum(done.sum(), devices)

    def mean(values: jax.Array) -> jax.Array:
        over_agents = values.reshape(*done.shape, -1).mean(axis=-1)
        total = jax.lax.psum(jnp.where(done, over_agents, 0).sum(), devices)
        return total / jnp.maximum(episodes, 1).astype(total.dtype)

    metrics = {"mean_return": mean(history.reward), "mean_length": mean(history.length)}
    for team in teams_of(spec, separate=True):
        if team.name != EVERYONE:
            metrics[f"mean_return_{team.name}"] = mean(team.part(history.reward, 2))
    return metrics | {"episodes": episodes}


def with_gaps(metrics: dict[str, Any], where: Callable[..., Any] = jnp.where) -> dict[str, Any]:
    """Return `metrics` with NaN for each mean over no episodes."""
    ended = metrics["episodes"] > 0
    return {
        name: where(ended, values, jnp.nan) if name.startswith("mean_") else values
        for name, values in metrics.items()
    }
