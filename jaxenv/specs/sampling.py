"""Making members of a spec."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.specs import ranks
from jaxenv.specs.leaves import Box, Discrete, Leaf, Spec, is_float
from jaxenv.specs.masks import cast_mask, leaf_masks
from jaxenv.specs.membership import bounds_in, ranked
from jaxenv.specs.trees import dtype_of, filled, leaves

# Counting bits makes the same choice far faster, but its program grows with the mask.
_MOST_PACKED = 512


def sample(key: jax.Array, spec: Spec, mask: Any = None) -> Any:
    """Draw a member of `spec`.

    A bounded leaf is uniform. A float bounded on one side is exponential from there, and an
    unbounded one standard normal. With a `mask` (True = allowed), a choice is uniform over what is
    allowed; where nothing is, as after a game's last move, it is 0.

    Examples:
        >>> print(specs.sample(key, specs.Discrete(3), mask=jnp.array([False, False, True])))
        2
    """
    spec_leaves = leaves(spec)
    keys = [key] if len(spec_leaves) == 1 else jax.random.split(key, len(spec_leaves))
    masks = leaf_masks(spec, cast_mask(spec, mask))
    return filled(spec, map(_sample_leaf, keys, spec_leaves, masks))


def zeros(spec: Spec) -> Any:
    """Return the member of `spec` that is nearest to zero."""

    def nearest(leaf: Leaf) -> jax.Array:
        dtype = dtype_of(leaf)
        low, high = bounds_in(leaf, dtype)
        return jnp.broadcast_to(np.clip(dtype.type(0), low, high).astype(dtype), leaf.shape)

    return filled(spec, map(nearest, leaves(spec)))


def _sample_leaf(key: jax.Array, leaf: Leaf, mask: Any) -> jax.Array:
    if isinstance(leaf, Box):
        return _floats(key, leaf) if is_float(leaf.dtype) else _integers(key, leaf)
    if mask is None:
        return jax.random.randint(key, leaf.shape, 0, ranked(leaf.bounds[1] + 1, leaf), leaf.dtype)
    if isinstance(leaf, Discrete):
        return _among(key, mask)
    return jnp.stack(list(map(_among, jax.random.split(key, len(mask)), mask)), axis=-1)


def _among(key: jax.Array, mask: jax.Array) -> jax.Array:
    """Pick one of the True places along the last axis, with a single draw."""
    if mask.shape[-1] > _MOST_PACKED:
        allowed_so_far = jnp.cumsum(mask, axis=-1, dtype=jnp.int32)
        rank = jax.random.randint(key, mask.shape[:-1], 0, allowed_so_far[..., -1], jnp.int32)
        return jnp.argmax(allowed_so_far > rank[..., None], axis=-1).astype(jnp.int32)
    words = ranks.packed(mask)
    count = jnp.asarray(sum(map(ranks.ones, words)))
    word, bit = ranks.nth_one(words, _below(key, jnp.maximum(count, 1)))
    # Dividing by one keeps XLA from repeating the draw for each use, as in `ops.computed_once`.
    return jax.lax.div(jnp.where(count > 0, 32 * word + bit, 0), (count | 1) & 1)


def _below(key: jax.Array, count: jax.Array) -> jax.Array:
    """Return the draw of `jax.random.randint`: the remainder of 64 bits, by a small `count`.

    A CPU has no vector instruction for a remainder. So this is long division by 16 bits at a time,
    with each quotient estimated in floats, and then corrected.
    """
    inverse, rest = 1 / count.astype(jnp.float32), jnp.zeros_like(count)
    for half in jax.random.split(key):
        word = jax.random.bits(half, count.shape, jnp.uint32)
        for digit in word >> 16, word & 0xFFFF:
            rest = rest << 16 | digit.astype(jnp.int32)
            rest -= count * (rest.astype(jnp.float32) * inverse).astype(jnp.int32)
            rest += jnp.where(rest < 0, count, jnp.where(rest >= count, -count, 0))
    return rest


def _floats(key: jax.Array, box: Box) -> jax.Array:
    dtype = dtype_of(box)
    work = np.dtype(np.float64 if dtype == np.float64 else np.float32)
    low, high = (ranked(bound.astype(work), box) for bound in bounds_in(box, dtype))
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    start, end = np.where(has_low, low, 0), np.where(has_high, high, 0)
    fraction = jax.random.uniform(key, box.shape, work)
    # Not start + fraction * (end - start), which overflows for the widest boxes.
    value = start * (1 - fraction) + end * fraction
    if not (has_low & has_high).all():
        tail = -jnp.log1p(-fraction)
        normal = jax.random.normal(key, box.shape, work)
        unbounded = jnp.where(has_low, start + tail, jnp.where(has_high, end - tail, normal))
        value = jnp.where(has_low & has_high, value, unbounded)
    return jnp.clip(value, low, high).astype(dtype)


def _integers(key: jax.Array, box: Box) -> jax.Array:
    """Draw an unsigned offset from `low`, since `high + 1` may not fit the box's own dtype."""
    dtype = dtype_of(box)
    unsigned = np.dtype(np.uint64 if dtype.itemsize == 8 else np.uint32)
    low, high = (ranked(bound, box).astype(unsigned) for bound in bounds_in(box, dtype))
    count = np.add(np.subtract(high, low), unsigned.type(1))
    offset = jax.random.randint(key, box.shape, unsigned.type(0), count, unsigned)
    if not count.all():  # A count that wrapped to zero stands for the dtype's whole range.
        offset = jnp.where(count == 0, jax.random.bits(key, box.shape, unsigned), offset)
    return (offset + low).astype(dtype)
