"""Helpers for comparing a task with its original."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import stats

import jaxenv


def running(inner, time=0):
    """Return the `State` of an unfinished episode."""
    return jaxenv.State(inner, jnp.int32(time), jnp.bool_(False), jnp.bool_(False))


def step_each(env, inners, actions, seed=0):
    """Step once from each of many states, which are stacked along their first axis."""
    keys = jax.random.split(jax.random.key(seed), len(jax.tree.leaves(actions)[0]))
    step = jax.vmap(lambda env, k, inner, a: env.step(k, running(inner), a), (None, 0, 0, 0))
    return jax.device_get(jax.jit(step)(env, keys, inners, actions))


def assert_frequencies(draws, probabilities):
    """Assert by a chi-squared test that integer `draws` follow `probabilities`."""
    probabilities = np.asarray(probabilities, float)
    counts = np.bincount(np.ravel(draws), minlength=len(probabilities))
    possible = probabilities > 0
    assert len(counts) == len(probabilities)
    assert not counts[~possible].any()
    if possible.sum() > 1:
        expected = probabilities[possible] / probabilities.sum() * counts.sum()
        assert stats.chisquare(counts[possible], expected).pvalue > 1e-4
