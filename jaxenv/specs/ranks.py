"""Finding the n-th of a set's members by counting bits, where a running sum would be slow."""

import jax
import jax.numpy as jnp
from jax import lax

_FEW = 16


def packed(flags: jax.Array) -> jax.Array:
    """Return bools along the last axis as uint32s, 32 to each and the first in the lowest bit."""
    *leading, n = flags.shape
    width, count = min(n, 32), -(-n // 32)
    padded = jnp.pad(flags, [(0, 0)] * len(leading) + [(0, width * count - n)])
    shape = (*leading, count, width)
    bits = jnp.uint32(1) << lax.broadcasted_iota(jnp.uint32, shape, len(shape) - 1)
    return jnp.where(padded.reshape(shape), bits, 0).sum(axis=-1, dtype=jnp.uint32)


def ones(word: jax.Array) -> jax.Array:
    return lax.population_count(word).astype(jnp.int32)


def nth_one(words: jax.Array, rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return which word along the last axis holds the set bit of this rank, and which bit it is."""
    index, word, rank = (_word_by_word if words.shape[-1] <= _FEW else _at_once)(words, rank)
    bit = jnp.zeros_like(rank)
    for half in 16, 8, 4, 2, 1:
        lower = ones(word >> bit.astype(jnp.uint32) & 2**half - 1)
        is_further = rank >= lower
        rank, bit = rank - jnp.where(is_further, lower, 0), bit + jnp.where(is_further, half, 0)
    return index, bit


def _word_by_word(words: jax.Array, rank: jax.Array) -> tuple[jax.Array, ...]:
    """Return the index of the word that holds a rank, that word, and the rank within it."""
    index, (word, *later) = jnp.zeros_like(rank), jnp.unstack(words, axis=-1)
    for following in later:
        is_further = rank >= ones(word)
        rank -= jnp.where(is_further, ones(word), 0)
        index, word = index + jnp.int32(is_further), jnp.where(is_further, following, word)
    return index, word, rank


def _at_once(words: jax.Array, rank: jax.Array) -> tuple[jax.Array, ...]:
    """Do the same in a program whose length does not grow with the number of words."""
    is_passed = jnp.cumsum(ones(words[..., :-1]), axis=-1, dtype=jnp.int32) <= rank[..., None]
    index = is_passed.sum(axis=-1, dtype=jnp.int32)
    passed = jnp.where(is_passed, ones(words[..., :-1]), 0).sum(axis=-1, dtype=jnp.int32)
    return index, jnp.take_along_axis(words, index[..., None], axis=-1)[..., 0], rank - passed
