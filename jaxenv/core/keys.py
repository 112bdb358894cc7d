"""The keys that a `Batch` hands to its lanes.

They are JAX's default Threefry-2x32-20 keys, and give the same draws bit for bit. But on CPU, JAX
compiles each hash to a loop that fuses with nothing. Written out with no loop, the same hash runs
in vector registers together with the code around it. Such a key is called flat here.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jaxlib.version
import numpy as np
from jax import lax
from jax.extend.random import define_prng_impl

from jaxenv.core.transforms import computed_once
from jaxenv.core.tree import is_key
from jaxenv.core.types import Key

DEFAULT = "threefry2x32"

# `jax.random` counts from a high word of 0, so this one keeps our use of a key apart from its own.
_STARTS = 0x5EED
# The halves of 2**64 over the golden ratio. Both are odd, so their multiples take every value.
_STRIDE = np.array([[0x9E3779B9, 0x7F4A7C15]], np.uint32)
# Those of MurmurHash3's last stage, and of its mixing of each block.
_MULTIPLIERS = 0x85EBCA6B, 0xC2B2AE35, 0xCC9E2D51

_ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)
_PARITY = np.uint32(0x1BD11BDA)

# The vectoriser in these releases takes exponential time over a kernel with two hashes in a row.
_HANGS_ON_TWO_HASHES = (0, 11) <= jaxlib.version.__version_info__ < (0, 12, 1)


def as_typed_key(key: Any) -> jax.Array:
    """Return one typed key, given a typed or a legacy one."""
    if hasattr(key, "dtype") and key.dtype == jnp.uint32 and key.ndim == 1:
        return jax.random.wrap_key_data(key)
    if not (hasattr(key, "dtype") and is_key(key) and key.shape == ()):
        found = f"{key.dtype}{list(key.shape)}" if hasattr(key, "dtype") else type(key).__name__
        raise TypeError(f"the first argument must be one key, as from jax.random.key, got {found}")
    return key


def to_words(key: Key) -> jax.Array:
    """Return 64 bits that stand for a user's key, whatever its type."""
    key = as_typed_key(key)
    if jax.random.key_impl(key) in (DEFAULT, FLAT, _ADDITIVE):
        return jax.random.key_data(key)
    return jax.random.bits(key, (2,), jnp.uint32)


def to_flat(key: Key) -> jax.Array:
    """Return a key that is fast to draw from, and gives the draws of a default `key`."""
    return jax.random.wrap_key_data(to_words(key), impl=FLAT)


def from_seed(seed: jax.Array, like: jax.Array) -> jax.Array:
    """Return `jax.random.key(seed)`, as a flat key if `like` is one and the draws are the same."""
    key = jax.random.key(seed)
    return to_flat(key) if _draws_as_flat(key) and jax.random.key_impl(like) == FLAT else key


def split(key: Key, shape: tuple[int, ...]) -> jax.Array:
    """Return `jax.random.split(key, shape)`, in one kernel where JAX's own would be a loop."""
    if not _draws_as_flat(key):
        return jax.random.split(key, shape)
    words = jax.random.key_data(jax.random.split(to_flat(key), shape))
    return jax.random.wrap_key_data(computed_once(words), impl=DEFAULT)


def _draws_as_flat(key: Key) -> bool:
    return jax.random.key_impl(key) == DEFAULT and jax.config.values["jax_threefry_partitionable"]


def for_policy(key: Key, lanes: jax.Array) -> jax.Array:
    """Return a flat key, unless `lanes` lie along an Explicit mesh axis, which needs JAX's own."""
    is_sharded = any(jax.typeof(lanes).sharding.spec)
    return jax.random.wrap_key_data(to_words(key), impl=DEFAULT if is_sharded else FLAT)


def to_additive(key: Key) -> jax.Array:
    """Return a key whose `split` and `fold_in` only add, and so compile at once.

    It suits code that runs only once. Two paths of folds with the same sum give the same key.
    """
    return jax.random.wrap_key_data(to_words(key), impl=_ADDITIVE)


def first_starts(key_words: jax.Array, numbers: jax.Array) -> jax.Array:
    """Return the key words of the first start, for the lanes with these `numbers`."""
    return _derive(key_words, _STARTS, numbers)


def next_starts(lane_words: jax.Array, advance: jax.Array) -> jax.Array:
    """Return the key words of the next start wherever `advance`, by a 64-bit addition.

    Threefry is a block cipher, so distinct keys give independent streams however alike they are.
    That saves a hash here and in `for_step`.
    """
    high, low = lane_words[:, 0], lane_words[:, 1]
    high += jnp.where(advance, _STRIDE[0, 0] + (low > ~_STRIDE[0, 1]).astype(jnp.uint32), 0)
    return jnp.stack([high, jnp.where(advance, low + _STRIDE[0, 1], low)], axis=-1)


def for_step(key_words: jax.Array, numbers: jax.Array) -> jax.Array:
    """Return the key words of one step, for the lanes with these `numbers`.

    The step's key may itself be a lane's, and sums commute. So it first passes through a small
    Feistel network, which is one-to-one and leaves no trace of an addition.
    """
    left, right = key_words
    for multiplier in _MULTIPLIERS:
        product = right * np.uint32(multiplier)
        left, right = right, left ^ product ^ (product >> 16)
    return _add_strides((left, right), numbers)


def _add_strides(key_words: Any, numbers: jax.Array) -> jax.Array:
    lanes = numbers.astype(jnp.uint32) + 1
    return jnp.stack([key_words[i] + lanes * _STRIDE[0, i] for i in (0, 1)], axis=-1)


def _derive(key_words: jax.Array, high: Any, low: Any) -> jax.Array:
    """Return the key words for a 64-bit counter. Both pairs of words lie along the last axis."""
    derived = _hash(key_words, high, low)
    return jnp.stack(computed_once(derived) if _HANGS_ON_TWO_HASHES else derived, axis=-1)


def _hash(key_words: jax.Array, high: Any, low: Any) -> tuple[jax.Array, jax.Array]:
    high, low = jnp.asarray(high, jnp.uint32), jnp.asarray(low, jnp.uint32)
    return _threefry(*jnp.broadcast_arrays(key_words[..., 0], key_words[..., 1], high, low))


@jax.jit
def _threefry(
    k0: jax.Array, k1: jax.Array, x: jax.Array, y: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011)."""
    schedule = k0, k1, k0 ^ k1 ^ _PARITY
    x, y = x + k0, y + k1
    for group in range(1, 6):
        for distance in _ROTATIONS[(group - 1) % 2]:
            x = lax.add(x, y)
            rotated = lax.bitwise_or(
                lax.shift_left(y, np.uint32(distance)),
                lax.shift_right_logical(y, np.uint32(32 - distance)),
            )
            y = lax.bitwise_xor(x, rotated)
        x = lax.add(x, schedule[group % 3])
        y = lax.add(y, lax.add(schedule[(group + 1) % 3], np.uint32(group)))
    return x, y


def _counters(shape: tuple[int, ...]) -> jax.Array:
    if math.prod(shape) > 2**32:
        raise ValueError(f"cannot draw more than 2**32 numbers at once in one lane, got {shape}")
    return lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)


def _random_bits(key_words: jax.Array, bit_width: int, shape: tuple[int, ...]) -> jax.Array:
    x, y = _hash(key_words, 0, _counters(shape))
    if bit_width == 64:
        return x.astype(jnp.uint64) << 32 | y.astype(jnp.uint64)
    return (x ^ y).astype(f"uint{bit_width}")


def _define(tag: str, derive: Callable[[jax.Array, Any], jax.Array]) -> Any:
    return define_prng_impl(
        key_shape=(2,),
        seed=lambda seed: jax.random.key_data(jax.random.key(seed, impl=DEFAULT)),
        split=lambda key_words, shape: derive(key_words, _counters(shape)),
        random_bits=_random_bits,
        fold_in=derive,
        name=f"jaxenv_{tag}",
        tag=tag,
    )


FLAT = _define("flatfry", lambda key_words, numbers: _derive(key_words, 0, numbers))


_ADDITIVE = _define("addfry", _add_strides)
