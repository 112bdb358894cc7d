"""Random draws that take fewer hashes than their counterparts in `jax.random`."""

import jax
import jax.numpy as jnp


def below(key: jax.Array, n: int) -> jax.Array:
    """Return one of `0, ..., n - 1`, each with a probability within 2**-32 of `1 / n`."""
    return (jax.random.bits(key, (), jnp.uint32) % n).astype(jnp.int32)


def coin_flips(key: jax.Array, n: int) -> jax.Array:
    """Return `n` fair bools, 32 to a hash."""
    words = jax.random.bits(key, (-(-n // 32), 1), jnp.uint32)
    bits = words >> jnp.arange(min(n, 32), dtype=jnp.uint32)[None] & 1
    return bits.ravel()[:n] == 1
