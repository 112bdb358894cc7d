"""Values as vectors: `encode` for networks, `flatten` for a round trip."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.specs.leaves import Box, Discrete, Leaf, Spec, SpecError, is_float, with_shape
from jaxenv.specs.membership import as_array, bounds_in, shaped
from jaxenv.specs.trees import dtype_of, filled, leaves, paired

_LARGEST_EXACT_FLOAT32 = 2**24


def encode(spec: Spec, value: Any) -> jax.Array:
    """Return `value` as float32 network input of shape `(*leading, encoded_size(spec))`.

    A `Discrete` becomes one-hot, a `MultiDiscrete` its branches' one-hots joined, and a `Box` is
    cast. Leaves are flattened and joined in tree order, in which a dict's keys are sorted. All
    must have the same leading axes, or `SpecError` is raised.

    Examples:
        >>> spec = {"gear": specs.Discrete(3), "wheel": specs.Box(-1, 1, (2,))}
        >>> specs.encode(spec, {"gear": 2, "wheel": [0.5, -1]}).tolist()
        [0.0, 0.0, 1.0, 0.5, -1.0]
    """
    return _joined(spec, value, _encode_leaf, np.dtype(np.float32))


def flatten(spec: Spec, value: Any) -> jax.Array:
    """Return a vector of shape `(*leading, size(spec))` from which `unflatten` restores `value`.

    It is float32, or float64 if a leaf is. An integer leaf whose bounds pass 2**24, where float32
    starts to round, takes one entry for every 16 bits of each element.
    """
    wide = any(dtype_of(leaf) == np.float64 for leaf in leaves(spec))
    return _joined(spec, value, _flatten_leaf, np.dtype("f8" if wide else "f4"))


def unflatten(spec: Spec, flat: Any) -> Any:
    """Undo `flatten`, or raise `SpecError` unless `flat` has the shape `(*leading, size(spec))`."""
    flat = jnp.asarray(as_array("flat", flat))
    if flat.shape[-1:] != (size(spec),):
        raise SpecError(f"flat: expected a last axis of {size(spec)}, got shape {flat.shape}")
    parts, start = [], 0
    for leaf in leaves(spec):
        width = _flat_width(leaf)
        end = start + math.prod(leaf.shape) * width
        entries = flat[..., start:end].reshape(*flat.shape[:-1], *leaf.shape, width)
        if width == 1:
            parts.append(entries[..., 0].astype(dtype_of(leaf)))
        else:
            parts.append(jax.lax.bitcast_convert_type(entries.astype(jnp.uint16), dtype_of(leaf)))
        start = end
    return filled(spec, parts)


def size(spec: Spec) -> int:
    """Return the length of the vector that `flatten` gives for `spec`."""
    return sum(math.prod(leaf.shape) * _flat_width(leaf) for leaf in leaves(spec))


def encoded_size(spec: Spec) -> int:
    """Return the length of the vector that `encode` gives for `spec`."""
    return sum(_encoded_length(leaf) for leaf in leaves(spec))


def _joined(
    spec: Spec, value: Any, convert: Callable[[Leaf, jax.Array], jax.Array], dtype: np.dtype
) -> jax.Array:
    """Convert each leaf, keep the leading axes that all share, and join the rest into one."""
    vectors, leading = [], None
    for path, leaf, part in paired(spec, value, "value"):
        array = as_array(path, part)
        if leading is None:
            leading = array.shape[: max(array.ndim - len(leaf.shape), 0)]
        shaped(path, with_shape(leaf, leading + leaf.shape), array)
        converted = convert(leaf, jnp.asarray(array)).astype(dtype)
        vectors.append(converted.reshape(*leading, math.prod(converted.shape[len(leading) :])))
    return jnp.concatenate(vectors, axis=-1) if vectors else jnp.zeros(0, dtype)


def _encode_leaf(leaf: Leaf, array: jax.Array) -> jax.Array:
    if isinstance(leaf, Box):
        return array
    array = array.astype(jnp.int32)
    if isinstance(leaf, Discrete):
        return jax.nn.one_hot(array, leaf.n, dtype=bool)
    branches = [jax.nn.one_hot(array[..., i], n, dtype=bool) for i, n in enumerate(leaf.sizes)]
    return jnp.concatenate(branches, axis=-1)


def _encoded_length(leaf: Leaf) -> int:
    if isinstance(leaf, Box):
        return math.prod(leaf.shape)
    if isinstance(leaf, Discrete):
        return math.prod(leaf.shape) * leaf.n
    return math.prod(leaf.shape[:-1]) * sum(leaf.sizes)


def _flatten_leaf(leaf: Leaf, array: jax.Array) -> jax.Array:
    if _flat_width(leaf) == 1:
        return array
    return jax.lax.bitcast_convert_type(array.astype(dtype_of(leaf)), jnp.uint16)


def _flat_width(leaf: Leaf) -> int:
    if is_float(leaf.dtype):
        return 1
    low, high = bounds_in(leaf, dtype_of(leaf))
    exact = max(-int(low.min()), int(high.max())) <= _LARGEST_EXACT_FLOAT32
    return 1 if exact else dtype_of(leaf).itemsize // 2
