"""Whether a value belongs to a spec, and how to make it fit."""

import reprlib
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.specs.leaves import Leaf, Spec, SpecError, integer_range, is_float
from jaxenv.specs.trees import dtype_of, leaves, map_paired, paired

AnyArray: TypeAlias = jax.Array | np.ndarray


def contains(spec: Spec, value: Any) -> jax.Array:
    """Return whether `value` is a member of `spec`, as a bool scalar that works under `jit`.

    Structure and shapes must be exact, floats never pass for integers, and NaN is never a member.
    """
    leaves(spec)
    try:
        arrays = [(pair[1], shaped(*pair)) for pair in paired(spec, value, "value")]
    except SpecError:
        return jnp.array(False)
    return jnp.array([within(leaf, array).all() for leaf, array in arrays], bool).all()


def validate(spec: Spec, value: Any, *, name: str = "value") -> None:
    """Raise `SpecError` unless `value` is a member of `spec`. `name` starts the message's path.

    Traced values have no numbers to look at, so only their structure, shape and kind are checked.
    """
    for path, leaf, part in paired(spec, value, name):
        array = shaped(path, leaf, part)
        if not isinstance(array, jax.core.Tracer):
            require_within(path, leaf, np.asarray(array))


def cast(spec: Spec, value: Any, name: str) -> Any:
    """Return `value` in the spec's dtypes, having checked its structure, shapes and kinds."""

    def cast_leaf(path: str, leaf: Leaf, part: Any) -> jax.Array:
        return jnp.asarray(shaped(path, leaf, part), dtype_of(leaf))

    return map_paired(cast_leaf, spec, value, name)


def as_array(path: str, part: Any) -> AnyArray:
    """Return an array of real numbers. Host data stays in NumPy, where it keeps all 64 bits."""
    array = part
    if not isinstance(part, jax.Array):
        traced = any(isinstance(item, jax.core.Tracer) for item in jax.tree.leaves(part))
        try:
            array = jnp.asarray(part) if traced else np.asarray(part)
        except (ValueError, TypeError):
            array = np.asarray(None)
    if not any(jnp.issubdtype(array.dtype, kind) for kind in (jnp.floating, jnp.integer, bool)):
        raise SpecError(f"{path}: expected an array of numbers, got {reprlib.repr(part)}")
    return array


def shaped(path: str, leaf: Leaf, part: Any) -> AnyArray:
    """Return `part` as an array, if its shape and its kind of number suit the leaf."""
    array = as_array(path, part)
    if array.shape != leaf.shape:
        raise SpecError(f"{path}: expected shape {leaf.shape} for {leaf}, got shape {array.shape}")
    if is_float(array.dtype) and not is_float(leaf.dtype):
        raise SpecError(f"{path}: expected {leaf.dtype} for {leaf}, got floats ({array.dtype})")
    return array


def bounds_in(leaf: Leaf, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return the leaf's bounds in `dtype`, saturating where a plain cast would wrap."""
    low, high = leaf.bounds
    if not is_float(dtype):
        least, most = integer_range(dtype)
        low, high = (np.asarray(np.clip(b.astype(object), least, most)) for b in (low, high))
    with np.errstate(over="ignore"):
        return low.astype(dtype), high.astype(dtype)


def within(leaf: Leaf, array: AnyArray) -> AnyArray:
    """Return, for each element, whether it lies inside the leaf's bounds."""
    if is_float(leaf.dtype):
        dtype = dtype_of(leaf)
        with np.errstate(over="ignore"):
            array = array.astype(dtype)
        reachable = np.array(True)
    else:
        dtype = array.dtype
        least, most = integer_range(dtype)
        low, high = (bound.astype(object) for bound in leaf.bounds)
        reachable = np.asarray((low <= most) & (high >= least), bool)
    low, high, reachable = (
        ranked(constant, array) for constant in (*bounds_in(leaf, dtype), reachable)
    )
    return (array >= low) & (array <= high) & reachable


def require_within(path: str, leaf: Leaf, array: np.ndarray) -> None:
    inside = np.asarray(within(leaf, array))
    if not inside.all():
        index = np.unravel_index(inside.argmin(), inside.shape)
        low, high = (np.broadcast_to(bound, leaf.shape)[index] for bound in leaf.bounds)
        place = f" at index {[int(i) for i in index]}" if index else ""
        raise SpecError(f"{path}: expected {low!s} to {high!s}{place}, got {array[index]!s}")


def ranked(constant: np.ndarray, like: Any) -> np.ndarray:
    """Pad a constant's rank to that of `like`, for users who forbid implicit rank promotion."""
    return constant.reshape((1,) * (len(like.shape) - constant.ndim) + constant.shape)
