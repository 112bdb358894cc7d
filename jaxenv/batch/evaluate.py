"""Scoring a policy over whole episodes."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.batch.batch import Batch
from jaxenv.batch.policies import Policy, act, for_each_lane
from jaxenv.batch.rollout import RolloutState
from jaxenv.core.arrays import typed_key
from jaxenv.core.env import Env
from jaxenv.core.pytree import Record

DEFAULT_MAX_STEPS = 10_000


class Evaluation(Record):
    """The outcome of each episode.

    Attributes:
        returns: The undiscounted returns, of shape `(episodes, *reward.shape)`.
        lengths: The number of steps in each episode.
        finished: False for an episode that `evaluate` cut short, whose return is partial.
    """

    returns: jax.Array
    lengths: jax.Array
    finished: jax.Array

    @property
    def mean(self) -> jax.Array:
        """The mean return, with the reward's shape."""
        return self.returns.mean(self._episode_axis)

    @property
    def standard_error(self) -> jax.Array:
        """The standard error of `mean`; NaN for a single episode."""
        return self.returns.std(self._episode_axis, ddof=1) / self.lengths.shape[-1] ** 0.5

    @property
    def _episode_axis(self) -> int:
        return self.lengths.ndim - 1  # A vmap over `evaluate` puts its axes first.


def evaluate(
    key: jax.Array,
    env: Env,
    policy: Policy,
    episodes: int,
    *,
    max_steps: int | None = None,
    memory: Any = None,
) -> Evaluation:
    """Play exactly one episode in each of `episodes` lanes, keeping no trajectory.

    Averaging the first episodes to finish would favour short ones; this has no such bias. The same
    key gives any policy the same starts. It stops at `max_steps`, or at 10,000 steps if neither
    that nor the env sets a limit. `policy` and `memory` are as in `rollout`.
    """
    if episodes < 1 or (max_steps is not None and max_steps < 1):
        raise ValueError(f"episodes and max_steps must be at least 1, got {episodes}, {max_steps}")
    key, batch = typed_key(key), Batch(env, episodes, autoreset=False)
    limit = max_steps or env.max_steps or DEFAULT_MAX_STEPS

    def running(carry: tuple[jax.Array, RolloutState, jax.Array]) -> jax.Array:
        time, now, _ = carry
        return (time < limit) & ~now.state.done.all()

    def step(carry: tuple[jax.Array, RolloutState, jax.Array]) -> tuple[Any, ...]:
        time, now, returns = carry
        policy_key, step_key = jax.random.split(jax.random.fold_in(key, time))
        action, remembered = act(policy, policy_key, now.timestep, now.memory)
        state, timestep = batch.step(step_key, now.state, action)
        return time + 1, RolloutState(state, timestep, remembered), returns + timestep.reward

    start = RolloutState(*batch.reset(key), for_each_lane(memory, episodes))
    returns = jnp.zeros_like(start.timestep.reward, jnp.result_type(start.timestep.reward, "f4"))
    _, end, returns = jax.lax.while_loop(running, step, (jnp.int32(0), start, returns))
    return Evaluation(returns, end.state.time, end.state.done)
