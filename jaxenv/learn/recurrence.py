"""Discounted sums along time, which give returns, episodes' totals and a linear core's memory."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core.transforms import by_platform, vary_alike


def discounted_sums(
    terms: jax.Array, decay: Any, cuts: jax.Array, first: Any = 0, *, reverse: bool = False
) -> jax.Array:
    """Return `sums[t] = terms[t] + decay[t] * sums[t - 1]`, where `first` comes before them all.

    Nothing is carried into a step where `cuts` is set, not even a NaN. `cuts` may lack the last
    axes of `terms`, and `decay` may be one number. With `reverse`, the sums run from the last step.

    A CPU takes the steps in turn. An accelerator would launch kernels for each, so there they are a
    parallel scan, whose depth is the logarithm of their number.
    """
    cuts = jnp.expand_dims(cuts, range(cuts.ndim, terms.ndim))
    decay = jnp.broadcast_to(jnp.asarray(decay, terms.dtype), terms.shape)
    steps = terms, jnp.where(cuts, 0, decay)
    first = jnp.broadcast_to(jnp.asarray(first, terms.dtype), terms.shape[1:])
    in_turn, at_once = (functools.partial(f, reverse=reverse) for f in (_in_turn, _at_once))
    return by_platform(first, steps, cpu=in_turn, default=at_once)


def _extend(total: jax.Array, step: tuple[jax.Array, jax.Array]) -> jax.Array:
    term, decay = step
    return term + decay * jnp.where(decay == 0, 0, total)


def _in_turn(first: jax.Array, steps: tuple[jax.Array, jax.Array], reverse: bool) -> jax.Array:
    return jax.lax.scan(lambda *x: (_extend(*x),) * 2, first, steps, reverse=reverse)[1]


def _at_once(first: jax.Array, steps: tuple[jax.Array, jax.Array], reverse: bool) -> jax.Array:
    """Each round doubles the steps that a sum spans (Hillis and Steele, 1986)."""
    terms, decay = (x[::-1] if reverse else x for x in steps)
    for level in range((len(terms) - 1).bit_length()):
        span = 2**level
        padding = [(span, 0)] + [(0, 0)] * (terms.ndim - 1)
        terms = _extend(jnp.pad(terms[:-span], padding), (terms, decay))
        decay *= jnp.pad(decay[:-span], padding, constant_values=1)
        if level % 2:  # Left to fuse all rounds, as in `associative_scan`, XLA takes minutes.
            terms, decay = jax.lax.optimization_barrier(vary_alike((terms, decay)))
    sums = _extend(first[None], (terms, decay))
    return sums[::-1] if reverse else sums


def episode_starts(done: jax.Array) -> jax.Array:
    """Return which steps follow an episode's last. What precedes the first is for the caller."""
    return jnp.concatenate([jnp.zeros_like(done[:1]), done[:-1]])


def sums_within_episodes(
    terms: jax.Array, decay: Any, done: jax.Array, first: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Return what to carry into the next rollout, and each step's sum over its episode so far."""
    sums = discounted_sums(terms, decay, episode_starts(done), first)
    has_ended = jnp.expand_dims(done[-1], range(done.ndim - 1, first.ndim))
    return jnp.where(has_ended, 0, sums[-1]), sums
