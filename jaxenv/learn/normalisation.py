"""Running statistics, and the scaling of observations and rewards by them."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from jaxenv.batch.rollout import Trajectory
from jaxenv.core.struct import Record
from jaxenv.core.tree import select
from jaxenv.core.types import PyTree
from jaxenv.learn.distributions import centre_and_radius
from jaxenv.learn.networks import StaticSpec, is_image
from jaxenv.learn.recurrence import sums_within_episodes
from jaxenv.specs import Box
from jaxenv.specs.leaves import Leaf, Shape, Spec

_MOST_DEVIATIONS = 10


class RunningStatistics(Record):
    """The count, mean and variance of each feature's finite samples so far.

    Each is kept with its rounding error, which later updates pay back. So in float32 they stay
    right long after one batch has become too small a share to move a plain sum.
    """

    count: jax.Array
    mean: jax.Array
    variance: jax.Array
    rounding: jax.Array

    @classmethod
    def empty(cls, shape: Shape = ()) -> Self:
        """Return statistics of no samples yet, for features of this `shape`."""
        count, mean, variance = (jnp.zeros(shape, jnp.float32) for _ in range(3))
        return cls(count, mean, variance, jnp.zeros((3, *shape), jnp.float32))

    def update(self, samples: jax.Array, axis_name: Any = ()) -> Self:
        """Take in samples with any leading axes, by the parallel rule of Chan et al. (1979).

        Inside a `shard_map` or a `vmap`, `axis_name` pools the samples along that axis.
        """

        def total(values: jax.Array) -> jax.Array:
            return jax.lax.psum(values.sum(leading), axis_name)

        samples = samples.astype(jnp.float32)
        if samples.shape[samples.ndim - self.mean.ndim :] != self.mean.shape:
            samples = samples.reshape(-1, *self.mean.shape)
        # The axes stay apart, since devices may have shared one of them out.
        leading = tuple(range(samples.ndim - self.mean.ndim))
        finite = jnp.isfinite(samples)
        count = total(finite).astype(jnp.float32)
        mean = total(jnp.where(finite, samples, 0)) / jnp.maximum(count, 1)
        squares = jnp.where(finite, samples - jnp.expand_dims(mean, leading), 0) ** 2
        variance = total(squares) / jnp.maximum(count, 1)

        share, shift = count / jnp.maximum(self.count + count, 1), mean - self.mean
        widening = variance - self.variance + (1 - share) * shift**2
        old = jnp.stack([self.count, self.mean, self.variance])
        change = jnp.stack([count, share * shift, share * widening]) + self.rounding
        new = old + change
        return type(self)(new[0], new[1], jnp.maximum(new[2], 0), change - (new - old))


class Normaliser(Record):
    """Running statistics of a spec's boxes, which scale its values when called.

    An image has statistics for each channel, and any other box of numbers for each element.
    """

    statistics: PyTree
    _inputs: StaticSpec = dataclasses.field(metadata={"static": True}, repr=False)

    @classmethod
    def empty(cls, spec: Spec, *, active: bool = True) -> Self:
        """Return one that has seen nothing or, if not `active`, one that never changes a value."""

        def for_leaf(leaf: Leaf) -> RunningStatistics | None:
            if not isinstance(leaf, Box) or leaf.dtype == bool:
                return None
            return RunningStatistics.empty(leaf.shape[2:][-1:] if is_image(leaf) else leaf.shape)

        return cls(jax.tree.map(for_leaf, spec) if active else None, StaticSpec(spec))

    def update(self, values: PyTree, where: jax.Array | None = None) -> Self:
        """Take in values with any leading axes: all of them, or those `where` a flag is set."""
        if self.statistics is None:
            return self

        def for_leaf(leaf: Leaf, own: RunningStatistics | None, part: jax.Array) -> Any:
            return own and own.update(_infinite_unless(where, part))

        grown = jax.tree.map(for_leaf, self._inputs.spec, self.statistics, values)
        return self.replace(statistics=grown)

    def __call__(self, values: PyTree) -> PyTree:
        """Return each box in deviations from its mean or, before any sample, by its bounds."""
        if self.statistics is None:
            return values
        # It may lie among weights that an optimiser trains.
        statistics = jax.lax.stop_gradient(self.statistics)
        return jax.tree.map(_standardise, self._inputs.spec, statistics, values)


class RewardScaler(Record):
    """The statistics of discounted returns, and each lane's discounted sum so far."""

    returns: RunningStatistics
    discounted: jax.Array

    @classmethod
    def empty(cls, shape: Shape) -> Self:
        return cls(RunningStatistics.empty(), jnp.zeros(shape, jnp.float32))

    def scale(self, trajectory: Trajectory, gamma: Any) -> tuple[Self, Trajectory]:
        """Take in a trajectory, and return it with its rewards over the size of a return."""
        reward, alive = trajectory.reward, trajectory.alive
        discounted, history = sums_within_episodes(reward, gamma, trajectory.done, self.discounted)
        counts = None if alive is None else alive | (reward != 0)
        returns = self.returns.update(_infinite_unless(counts, history))
        # The root mean square, which unlike the deviation is seldom zero.
        size = jnp.sqrt(returns.variance + returns.mean**2 + 1e-12)
        return type(self)(returns, discounted), trajectory.replace(reward=reward / size)


def _standardise(leaf: Box, statistics: RunningStatistics | None, value: jax.Array) -> jax.Array:
    if statistics is None:
        return value

    def spread(x: Any) -> jax.Array:
        return jnp.broadcast_to(jnp.asarray(x, jnp.float32), value.shape)

    centre, radius = centre_and_radius(leaf)
    seen = spread(statistics.count) > 0
    mean = jnp.where(seen, spread(statistics.mean), spread(centre))
    scale = jnp.where(seen, spread(jax.lax.rsqrt(statistics.variance + 1e-8)), spread(1 / radius))
    return jnp.clip((spread(value) - mean) * scale, -_MOST_DEVIATIONS, _MOST_DEVIATIONS)


def _infinite_unless(counts: jax.Array | None, samples: jax.Array) -> jax.Array:
    """`RunningStatistics` passes over what is not finite."""
    if counts is None:
        return samples
    return select(
        counts, samples.astype(jnp.float32), jnp.full(samples.shape, jnp.inf, jnp.float32)
    )
