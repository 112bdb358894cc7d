"""Targets that mix the rewards of many steps, and stop at an episode's end."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.batch.rollout import Trajectory
from jaxenv.core import transforms
from jaxenv.core.tree import select
from jaxenv.learn.recurrence import discounted_sums


def advantages(
    *,
    reward: jax.Array,
    value: jax.Array,
    next_value: jax.Array,
    terminated: jax.Array,
    truncated: jax.Array,
    gamma: Any,
    gae_lambda: Any,
) -> jax.Array:
    """Return the advantage of each step (Schulman et al., 2016); adding `value` gives a target.

    Time is the first axis of every array. `next_value[t]` is the value of step t's true successor,
    `Trajectory.next_observation`, so a truncated episode bootstraps and a terminated one does not.
    The flags may lack the trailing agent axis of the others. `gamma` is the discount, and
    `gae_lambda` the decay. `reward` and both values must have one shape, or `ValueError` is raised.
    """
    if not reward.shape == value.shape == next_value.shape:
        shapes = reward.shape, value.shape, next_value.shape
        raise ValueError(f"reward, value and next_value must have one shape, got {shapes}")
    agent_axes = tuple(range(terminated.ndim, value.ndim))
    terminated, done = (
        jnp.expand_dims(x, agent_axes) for x in (terminated, terminated | truncated)
    )
    # Rewards may be integers, and under x64 a setting is wider than a network's values.
    with jax.numpy_dtype_promotion("standard"):
        errors = reward + gamma * jnp.where(terminated, 0, next_value) - value
        return discounted_sums(errors, gamma * gae_lambda, done, reverse=True)


def lambda_returns(
    trajectory: Trajectory, next_value: jax.Array, gamma: Any, decay: Any
) -> jax.Array:
    """Return each step's reward plus a discounted mix of its successor's value and return.

    With the best Q-value as `next_value`, this is the target of Peng's Q(lambda).
    """
    gamma, decay = (jnp.asarray(each, next_value.dtype) for each in (gamma, decay))
    next_value = select(trajectory.terminated, jnp.zeros_like(next_value), next_value)
    kept = select(trajectory.done, next_value, (1 - decay) * next_value)
    terms = trajectory.reward.astype(next_value.dtype) + gamma * kept
    return discounted_sums(terms, gamma * decay, trajectory.done, next_value[-1], reverse=True)


def value_while_inactive(trajectory: Trajectory, next_value: jax.Array, gamma: Any) -> jax.Array:
    """Return `next_value`, with what an agent goes on to earn in place of it where it is inactive.

    No critic sees an inactive agent, so this sums the rewards themselves, up to its return to play
    or its episode's end. Where the trajectory stops first, the mean of all such sums stands in for
    the rest. So each sum is a known part, plus a weight times that mean.
    """
    gamma = jnp.asarray(gamma, next_value.dtype)
    zero, one = jnp.zeros_like(next_value[0]), jnp.ones_like(next_value[0])

    def earlier(later: jax.Array, step: tuple[jax.Array, ...]) -> tuple[jax.Array, Any]:
        reward, value, is_active, terminated, truncated = step
        successor = jnp.where(truncated[None, :, None], jnp.stack([zero, one]), later)
        successor = jnp.where(is_active[None], jnp.stack([value, zero]), successor)
        successor = jnp.where(terminated[None, :, None], 0, successor)
        own = jnp.stack([reward, zero]) + gamma * successor
        return own, (own, successor)

    reward, flags = trajectory.reward, (trajectory.terminated, trajectory.truncated)
    steps = reward.astype(next_value.dtype), next_value, trajectory.next_alive, *flags
    _, (own, successor) = transforms.scan(earlier, jnp.stack([zero, one]), steps, reverse=True)
    known, rest = (jnp.where(trajectory.alive, 0, x).sum() for x in (own[:, 0], 1 - own[:, 1]))
    mean = jnp.where(rest > 0, known / jnp.where(rest > 0, rest, 1), 0)
    return successor[:, 0] + successor[:, 1] * mean
