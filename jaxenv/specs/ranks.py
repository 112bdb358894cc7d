"""Finding the n-th of a set's members by counting bits, where a running sum would be slow."""

from collections.abc import Iterable
from itertools import accumulate

import jax
import jax.numpy as jnp
from jax import lax


def as_word(flags: jax.Array) -> jax.Array:
    """Return up to 32 bools along the last axis as one uint32, with the first in the lowest bit."""
    bits = flags.astype(jnp.uint32)
    places = lax.broadcasted_iota(jnp.uint32, bits.shape, bits.ndim - 1)
    return (bits << places).sum(axis=-1, dtype=jnp.uint32)


def packed(flags: jax.Array) -> list[jax.Array]:
    """Return any number of bools along the last axis as words."""
    return [as_word(flags[..., first : first + 32]) for first in range(0, flags.shape[-1], 32)]


def ones(word: jax.Array) -> jax.Array:
    return lax.population_count(word).astype(jnp.int32)


def nth_one(words: Iterable[jax.Array], rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return which of the words holds the set bit of this rank, and which bit it is."""
    every = list(words)
    word, index, passed = every[0], jnp.zeros_like(rank), jnp.zeros_like(rank)
    # Each word is judged by a running total. Taking its count off the rank would use each result
    # several times in the next, and XLA's time for such a chain doubles with each word.
    for following, before in zip(every[1:], accumulate(map(ones, every[:-1])), strict=True):
        is_further = rank >= before
        index, word = index + jnp.int32(is_further), jnp.where(is_further, following, word)
        passed = jnp.where(is_further, before, passed)
    rank -= passed
    bit = jnp.zeros_like(rank)
    for half in 16, 8, 4, 2, 1:
        lower = ones(word >> bit.astype(jnp.uint32) & 2**half - 1)
        is_further = rank >= lower
        rank, bit = rank - jnp.where(is_further, lower, 0), bit + jnp.where(is_further, half, 0)
    return index, bit
